// The tensors of a model that change.
#pragma once

#include "runtime/artifact/Manifest.h"
#include "runtime/core/Launch.h"

#include <mutex>
#include <sys/types.h>

namespace mlarr {

/// A lock that is free in the child of a fork, whichever thread held it.
class ProcessLock {
public:
  void lock();
  void unlock();

private:
  std::atomic<pid_t> holder = 0;
};

/// A view of a tensor in the file, or on a GPU a copy.
BufferRef storedOn(DeviceId device, const Manifest::Weight &tensor);

/// A buffer never changes: a write replaces it. So a call that only reads keeps
/// the buffers that it began with, and waits for no call that writes.
class State {
public:
  using Positions = std::span<const size_t>;

  /// Starts as views of the file, or on a GPU as copies.
  State(const std::vector<Manifest::Variable> &variables, DeviceId device);

  /// A call that writes holds this from before its `read` to after its `write`.
  std::unique_lock<ProcessLock> takeTurn() { return std::unique_lock(turn); }
  void read(Positions positions, std::vector<BufferRef> &values) const;
  void write(Positions positions, std::span<Result> values);

  /// As in runtime.h.
  void copyOut(std::span<const char *const> names,
               std::span<MlarrTensor> tensors) const;
  void copyIn(std::span<const char *const> names,
              std::span<const MlarrTensor> tensors);
  void seed(uint64_t seed);

private:
  std::vector<size_t> find(std::span<const char *const> names) const;
  Result copyOf(size_t position, const void *data, DeviceId source,
                DeviceId target) const;

  const std::vector<Manifest::Variable> &variables;
  const DeviceId device;
  std::vector<BufferRef> buffers;
  ProcessLock turn;
  mutable ProcessLock access;
};

} // namespace mlarr
