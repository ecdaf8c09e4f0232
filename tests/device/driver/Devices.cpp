// Initialization, errors, devices and contexts.

#include "tests/device/driver/Driver.h"

#include <cstdio>
#include <cstring>
#include <mutex>
#include <unistd.h>
#include <utility>

namespace device {
namespace {

std::mutex lock;
/// Never destroyed: a process may free device memory while it exits.
Driver *driver = nullptr;
pid_t owner = 0;
thread_local std::array<Context *, 64> contextStack;
thread_local unsigned contextDepth = 0;
/// Gives cuGetErrorString more to say than a real driver has.
thread_local struct {
  Status status;
  char text[1024];
} lastFault;

const char *nameOf(Status status) {
  using enum Status;
  static const std::pair<Status, const char *> names[] = {
      {Success, "CUDA_SUCCESS"},
      {InvalidValue, "CUDA_ERROR_INVALID_VALUE"},
      {OutOfMemory, "CUDA_ERROR_OUT_OF_MEMORY"},
      {NotInitialized, "CUDA_ERROR_NOT_INITIALIZED"},
      {NoDevice, "CUDA_ERROR_NO_DEVICE"},
      {InvalidDevice, "CUDA_ERROR_INVALID_DEVICE"},
      {InvalidContext, "CUDA_ERROR_INVALID_CONTEXT"},
      {InvalidPtx, "CUDA_ERROR_INVALID_PTX"},
      {InvalidHandle, "CUDA_ERROR_INVALID_HANDLE"},
      {NotFound, "CUDA_ERROR_NOT_FOUND"},
      {IllegalAddress, "CUDA_ERROR_ILLEGAL_ADDRESS"},
      {LaunchTimeout, "CUDA_ERROR_LAUNCH_TIMEOUT"},
      {IllegalInstruction, "CUDA_ERROR_ILLEGAL_INSTRUCTION"},
      {MisalignedAddress, "CUDA_ERROR_MISALIGNED_ADDRESS"},
      {LaunchFailed, "CUDA_ERROR_LAUNCH_FAILED"}};
  for (auto [known, name] : names)
    if (known == status)
      return name;
  return nullptr;
}

Status report(Status status, const char *message) {
  lastFault.status = status;
  std::snprintf(lastFault.text, sizeof lastFault.text, "%s", message);
  return status;
}

int attributeOf(const Context &context, int attribute) {
  const std::pair<int, int> attributes[] = {
      {1, 1024},                      // MAX_THREADS_PER_BLOCK
      {8, 48 << 10},                  // MAX_SHARED_MEMORY_PER_BLOCK
      {10, 32},                       // WARP_SIZE
      {16, 4},                        // MULTIPROCESSOR_COUNT
      {75, context.capability / 10},  // COMPUTE_CAPABILITY_MAJOR
      {76, context.capability % 10},  // COMPUTE_CAPABILITY_MINOR
      {97, context.maxSharedBytes()}, // MAX_SHARED_MEMORY_PER_BLOCK_OPTIN
  };
  for (auto [known, value] : attributes)
    if (known == attribute)
      return value;
  fail(Status::InvalidValue, "the test device has no attribute ", attribute);
}

} // namespace

uint64_t setting(const char *name, uint64_t fallback) {
  const char *text =
      std::getenv((std::string("MLARR_TEST_DEVICE_") + name).c_str());
  return text ? std::strtoull(text, nullptr, 10) : fallback;
}

uint32_t Context::maxSharedBytes() const {
  return (capability == 80 ? 163 : capability == 90 ? 227 : 99) << 10;
}

void Context::check() const {
  if (fault)
    throw *fault;
}

Context &Driver::deviceAt(int ordinal) {
  if (size_t(ordinal) >= contexts.size())
    fail(Status::InvalidDevice, "invalid device ordinal");
  return contexts[ordinal];
}

Context &Driver::contextAt(const Context *handle) {
  for (Context &context : contexts)
    if (&context == handle && context.isRetained)
      return context;
  fail(Status::InvalidContext, "invalid device context");
}

Context &Driver::current() {
  if (!contextDepth)
    fail(Status::InvalidContext, "the thread has no current context");
  Context &context = *contextStack[contextDepth - 1];
  context.check();
  return context;
}

Status enter(const std::function<void(Driver &)> &body) {
  // As with a real driver, the child of a fork has lost the devices.
  if (owner != getpid())
    return report(Status::NotInitialized, "initialization error");
  std::lock_guard guard(lock);
  try {
    body(*driver);
    return Status::Success;
  } catch (const Fault &fault) {
    return report(fault.status, fault.message.c_str());
  } catch (const std::bad_alloc &) {
    return report(Status::OutOfMemory, "out of memory");
  }
}

DRIVER_API cuInit(unsigned flags) {
  if (flags)
    return report(Status::InvalidValue, "the flags must be 0");
  if (owner)
    return enter([](Driver &) {});
  std::lock_guard guard(lock);
  int count = setting("COUNT", 2);
  if (!count)
    return report(Status::NoDevice, "no CUDA-capable device is detected");
  if (driver)
    return Status::Success;
  driver = new Driver;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    Context &context = driver->contexts.emplace_back(
        Context{ordinal, unsigned(setting("CAPABILITY", 80)),
                setting("MEMORY_MB", 2048) << 20});
    driver->streams.push_back({&context});
  }
  owner = getpid();
  return Status::Success;
}

DRIVER_API cuDriverGetVersion(int *version) {
  if (!version)
    return Status::InvalidValue;
  *version = setting("DRIVER_VERSION", 12000);
  return Status::Success;
}

DRIVER_API cuGetErrorName(Status status, const char **name) {
  *name = nameOf(status);
  return *name ? Status::Success : Status::InvalidValue;
}

DRIVER_API cuGetErrorString(Status status, const char **text) {
  *text = status == lastFault.status ? lastFault.text : nameOf(status);
  return *text ? Status::Success : Status::InvalidValue;
}

DRIVER_API cuDeviceGetCount(int *count) {
  return enter([&](Driver &d) { output(count) = d.contexts.size(); });
}

DRIVER_API cuDeviceGet(int *device, int ordinal) {
  return enter(
      [&](Driver &d) { output(device) = d.deviceAt(ordinal).ordinal; });
}

DRIVER_API cuDeviceGetName(char *name, int length, int device) {
  return enter([&](Driver &d) {
    d.deviceAt(device);
    std::snprintf(&output(name), length, "mlarr test device");
  });
}

DRIVER_API cuDeviceGetAttribute(int *value, int attribute, int device) {
  return enter([&](Driver &d) {
    output(value) = attributeOf(d.deviceAt(device), attribute);
  });
}

DRIVER_API cuDevicePrimaryCtxRetain(Context **context, int device) {
  return enter([&](Driver &d) {
    output(context) = &d.deviceAt(device);
    (*context)->isRetained = true;
  });
}

DRIVER_API cuCtxPushCurrent_v2(Context *context) {
  return enter([&](Driver &d) {
    if (contextDepth == contextStack.size())
      fail(Status::InvalidValue, "contexts are pushed and never popped");
    contextStack[contextDepth] = &d.contextAt(context);
    ++contextDepth;
  });
}

DRIVER_API cuCtxPopCurrent_v2(Context **context) {
  return enter([&](Driver &) {
    if (!contextDepth)
      fail(Status::InvalidContext, "the thread has no current context");
    --contextDepth;
    if (context)
      *context = contextStack[contextDepth];
  });
}

// No real driver has the following.

/// Lets the next test use a context in which a kernel failed. Returns the
/// fault.
DRIVER_API mlarrTestDeviceClearFaults() {
  return enter([](Driver &d) {
    std::optional<Fault> found;
    for (Context &context : d.contexts)
      if (context.fault)
        found = std::exchange(context.fault, std::nullopt);
    if (found)
      throw *found;
  });
}

DRIVER_API mlarrTestDeviceCounters(Counters *counters) {
  return enter([&](Driver &d) { output(counters) = d.counters; });
}

} // namespace device
