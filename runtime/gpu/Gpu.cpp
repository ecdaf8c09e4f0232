#include "runtime/gpu/Gpu.h"

#include "dialect/rules/Error.h"
#include "runtime/gpu/GpuPool.h"

#include <algorithm>
#include <memory>
#include <mutex>

namespace mlarr {
namespace {

/// A GPU is never closed: its buffers may be released while the process exits.
std::array<std::atomic<Gpu *>, Gpu::kLastDevice + 1> opened;

void refuseAfterFork(const std::string &label) {
  if (cuda::isInherited()) [[unlikely]]
    throw Error(ErrorKind::Runtime,
                label + " is not available: CUDA does not survive a fork; "
                        "start this process with the 'spawn' method");
}

std::string labelOf(int64_t number) {
  return "gpu(" + std::to_string(number) + ")";
}

} // namespace

int gpuLevelOf(std::string_view target) {
  if (target.ends_with(kTf32Suffix))
    target.remove_suffix(kTf32Suffix.size());
  auto found = std::ranges::find(kGpuTargets, target);
  return found == kGpuTargets.end() ? -1 : found - kGpuTargets.begin();
}

int Gpu::count() {
  std::string absence;
  const cuda::Driver *driver = cuda::findDriver(absence);
  return driver ? std::min<int>(driver->deviceCount, kLastDevice) : 0;
}

Gpu &Gpu::open(int64_t number) {
  std::string label = labelOf(number), absence;
  refuseAfterFork(label);
  const cuda::Driver *driver = cuda::findDriver(absence);
  if (!driver)
    throw Error(ErrorKind::Runtime, label + " is not available: " + absence);
  if (number < 0 || number >= count())
    throw Error(ErrorKind::Value,
                label + " does not exist: " +
                    (count() == 1
                         ? "the only GPU is gpu(0)"
                         : "the GPUs are gpu(0) to " + labelOf(count() - 1)));
  static std::mutex opening;
  std::lock_guard lock(opening);
  std::atomic<Gpu *> &slot = opened[number + 1];
  if (!slot)
    slot = new Gpu(*driver, number);
  return *slot;
}

Gpu &Gpu::at(DeviceId device) { return *opened[device]; }

Gpu *Gpu::find(DeviceId device) {
  return device > kHost && device <= kLastDevice ? opened[device].load()
                                                 : nullptr;
}

Gpu::Gpu(const cuda::Driver &driver, int number)
    : driver(driver), device(number + 1), label(labelOf(number)) {
  constexpr std::string_view action = "be opened";
  cuda::Device handle;
  check(driver.cuDeviceGet(&handle, number), action);
  char text[256] = {};
  check(driver.cuDeviceGetName(text, sizeof text - 1, handle), action);
  name = text;
  int major = 0, minor = 0;
  check(driver.cuDeviceGetAttribute(&major, cuda::kCapabilityMajor, handle),
        action);
  check(driver.cuDeviceGetAttribute(&minor, cuda::kCapabilityMinor, handle),
        action);
  if (major < 8)
    throw Error(ErrorKind::Runtime,
                label + " is not available: " + name +
                    " has compute capability " + std::to_string(major) + "." +
                    std::to_string(minor) + ", but mlarr needs 8.0 or later");
  level = major > 8;

  check(driver.cuDevicePrimaryCtxRetain(&context, handle), action);
  Current current(*this);
  check(driver.cuStreamCreate(&stream, 0), action);
  memory = new GpuPool(*this, memoryInfo().second);
}

Gpu::Current::Current(const Gpu &gpu) : driver(gpu.driver) {
  refuseAfterFork(gpu.label);
  gpu.check(driver.cuCtxPushCurrent(gpu.context), "be used");
}

Gpu::Current::~Current() {
  cuda::Context popped;
  driver.cuCtxPopCurrent(&popped);
}

std::pair<int64_t, int64_t> Gpu::memoryInfo() const {
  Current current(*this);
  size_t free = 0, total = 0;
  check(driver.cuMemGetInfo(&free, &total), "measure its memory");
  return {free, total};
}

void Gpu::copy(void *to, const void *from, int64_t bytes,
               MlarrCopyDirection direction) {
  using cuda::addressOf;
  if (bytes == 0)
    return;
  Current current(*this);
  switch (direction) {
  case MLARR_DEVICE_TO_DEVICE:
    return check(
        driver.cuMemcpyDtoDAsync(addressOf(to), addressOf(from), bytes, stream),
        "copy memory");
  case MLARR_HOST_TO_DEVICE:
    return check(driver.cuMemcpyHtoDAsync(addressOf(to), from, bytes, stream),
                 "copy from the host");
  case MLARR_DEVICE_TO_HOST:
    check(driver.cuMemcpyDtoHAsync(to, addressOf(from), bytes, stream),
          "copy to the host");
    return synchronize();
  }
}

void Gpu::copyFrom(Gpu &source, void *to, const void *from, int64_t bytes) {
  if (bytes == 0)
    return;
  source.precede(*this, stream);
  {
    Current current(*this);
    check(driver.cuMemcpyPeerAsync(cuda::addressOf(to), context,
                                   cuda::addressOf(from), source.context, bytes,
                                   stream),
          "copy from " + source.label);
  }
  // The source may be overwritten or reused by whatever its stream does next.
  precede(source, source.stream);
}

void Gpu::synchronize() const {
  Current current(*this);
  check(driver.cuStreamSynchronize(stream), "finish its work");
}

void Gpu::precede(cuda::Stream other) { precede(*this, other); }

void Gpu::precede(const Gpu &owner, cuda::Stream other) {
  Current current(*this);
  cuda::Event event;
  check(driver.cuEventCreate(&event, cuda::kDisableTiming), "make an event");
  // The driver keeps a destroyed event until those that wait for it are done.
  std::unique_ptr<cuda::CUevent_st, cuda::Status (*)(cuda::Event)> held(
      event, driver.cuEventDestroy);
  check(driver.cuEventRecord(event, stream), "record an event");
  Current waiting(owner);
  owner.check(driver.cuStreamWaitEvent(other, event, 0), "make a stream wait");
}

} // namespace mlarr
