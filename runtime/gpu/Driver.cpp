#include "runtime/gpu/Driver.h"

#include "dialect/rules/Error.h"
#include "runtime/core/Environment.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <dlfcn.h>
#include <pthread.h>

namespace mlarr::cuda {
namespace {

/// CUDA 12.0 is the first to know PTX 8.0.
constexpr int kOldestVersion = 12000;
constexpr Status kStubLibrary = 34, kNoDevice = 100;

/// After these, cuda.h says, the context is unusable until the process ends.
constexpr std::array kLastingFailures = {226, 700, 702, 710, 714, 715,
                                         716, 717, 718, 719, 721, 810};

std::atomic<const Driver *> initialized;
bool inherited = false;

bool resolve(void *library, Driver &driver, std::string &absence) {
#define MLARR_RESOLVE(name, suffix, ...)                                       \
  driver.name =                                                                \
      reinterpret_cast<decltype(driver.name)>(dlsym(library, #name suffix));   \
  if (!driver.name) {                                                          \
    absence = "the NVIDIA driver lacks " #name suffix;                         \
    return false;                                                              \
  }
  MLARR_CUDA_FUNCTIONS(MLARR_RESOLVE)
#undef MLARR_RESOLVE
  return true;
}

bool initialize(Driver &driver, std::string &absence) {
  constexpr std::string_view subject = "the NVIDIA driver";
  Status status = driver.cuInit(0);
  if (status == kStubLibrary) {
    absence = "libcuda is the CUDA toolkit's stub, not the NVIDIA driver";
    return false;
  }
  if (status != kNoDevice) {
    driver.check(status, subject, "start");
    driver.check(driver.cuDeviceGetCount(&driver.deviceCount), subject,
                 "count the GPUs");
  }
  if (driver.deviceCount == 0) {
    absence = "the NVIDIA driver finds no GPU";
    return false;
  }
  int version = 0;
  driver.check(driver.cuDriverGetVersion(&version), subject, "get its version");
  if (version < kOldestVersion)
    throw Error(ErrorKind::Runtime, "the NVIDIA driver is for CUDA " +
                                        std::to_string(version / 1000) + "." +
                                        std::to_string(version % 1000 / 10) +
                                        ", but mlarr needs 12.0 or later");
  return true;
}

} // namespace

void Driver::fail(Status status, std::string_view subject,
                  std::string_view action, std::string_view details) const {
  const char *name = nullptr, *meaning = nullptr;
  // For an unknown status, these leave null.
  cuGetErrorName(status, &name);
  cuGetErrorString(status, &meaning);
  std::string text = std::string(subject) + " cannot " + std::string(action) +
                     ": " + (meaning ? meaning : "unknown error") + " (" +
                     (name ? name : std::to_string(status)) + ")";
  if (!details.empty())
    text += "\n" + std::string(details);
  if (std::ranges::count(kLastingFailures, status) > 0)
    text += "; an earlier kernel failed, and this process cannot use the GPU "
            "again";
  throw Error(status == kOutOfMemory ? ErrorKind::Memory : ErrorKind::Runtime,
              text);
}

const Driver *findDriver(std::string &absence) {
  // Every step may be repeated, so threads that race here need no lock.
  if (const Driver *known = initialized)
    return known;
  std::string name = textSetting("MLARR_CUDA_DRIVER").value_or("libcuda.so.1");
  void *library = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!library) {
    absence = std::string("there is no NVIDIA driver (") + dlerror() + ")";
    return nullptr;
  }
  Driver found;
  if (!resolve(library, found, absence) || !initialize(found, absence))
    return nullptr;
  static const Driver kept = found;
  if (!initialized.exchange(&kept))
    pthread_atfork(nullptr, nullptr, [] { inherited = true; });
  return &kept;
}

bool isInherited() { return inherited; }

} // namespace mlarr::cuda
