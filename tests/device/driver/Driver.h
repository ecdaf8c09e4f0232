// The state behind the driver API's entry points.
#pragma once

#include "tests/device/machine/Launch.h"

#include <functional>
#include <list>
#include <optional>

#define DRIVER_API extern "C" [[gnu::visibility("default")]] device::Status

namespace device {

/// A device and its primary context.
struct Context {
  int ordinal;
  unsigned capability;
  uint64_t memoryBytes;
  bool isRetained = false;
  /// After a kernel's fault, every call in the context reports it.
  std::optional<Fault> fault;

  uint32_t maxSharedBytes() const;
  void check() const;
};

struct Stream {
  Context *context;
  /// Copies to the host arrive only when the stream is synchronized.
  std::vector<std::pair<void *, std::vector<uint8_t>>> downloads;
};

struct Event {
  Context *context;
};

struct Module {
  Context *context;
  Program program;
  std::vector<uint64_t> globals;
};

struct Kernel {
  Module *module;
  const Function *function;
  uint64_t maxDynamicSharedBytes;
};

/// Objects whose addresses are the driver's handles.
template <typename T>
struct Handles : std::list<T> {
  T &at(const T *handle) {
    for (auto each = this->rbegin(); each != this->rend(); ++each)
      if (&*each == handle)
        return *each;
    fail(Status::InvalidHandle, "the handle is unknown or destroyed");
  }
  void destroy(const T *handle) {
    at(handle);
    this->remove_if([&](const T &each) { return &each == handle; });
  }
};

struct Driver {
  std::deque<Context> contexts;
  GlobalMemory memory;
  Handles<Stream> streams;
  Handles<Event> events;
  Handles<Module> modules;
  Handles<Kernel> kernels;
  Counters counters;

  Context &deviceAt(int ordinal);
  Context &contextAt(const Context *handle);
  /// The calling thread's.
  Context &current();
  /// Null, 1 and 2 name the current context's default streams.
  Stream &streamAt(const Stream *handle);
};

/// Runs an entry point's body under the driver's lock, once it is initialized.
Status enter(const std::function<void(Driver &)> &body);

/// The number in MLARR_TEST_DEVICE_<name>.
uint64_t setting(const char *name, uint64_t fallback);

template <typename T>
T &output(T *pointer) {
  if (!pointer)
    fail(Status::InvalidValue, "a result's pointer is null");
  return *pointer;
}

} // namespace device
