// One NVIDIA GPU. Any thread may use it, but not in the child of a fork.
#pragma once

#include "runtime/core/Buffer.h"
#include "runtime/gpu/Driver.h"
#include "runtime/include/mlarr/kernel_abi.h"

#include <array>

namespace mlarr {

class GpuPool;

/// Code for each runs on later GPUs too.
inline constexpr std::array<std::string_view, 2> kGpuTargets = {"sm_80",
                                                                "sm_90"};
/// After a target, lets float32 products round their factors to tf32.
inline constexpr std::string_view kTf32Suffix = "+tf32";

/// The position in kGpuTargets of a target, which may have the suffix; or -1.
int gpuLevelOf(std::string_view target);

/// All work goes to one stream of the GPU's primary context, which other CUDA
/// libraries share. So memory may be reused as soon as its last use is queued.
/// The stream takes turns with the legacy default stream, on which PyTorch and
/// CuPy work unless they are told otherwise.
class Gpu {
public:
  /// 0 without a driver.
  static int count();
  /// Throws an error that says why, unless GPU `number` can be used.
  static Gpu &open(int64_t number);
  /// The GPU that is `device`, which must be open.
  static Gpu &at(DeviceId device);
  /// Null unless it is open.
  static Gpu *find(DeviceId device);
  static constexpr DeviceId kLastDevice = 64;

  /// Makes the GPU's context the thread's own while it lives. The functions
  /// below do that themselves.
  class Current {
  public:
    explicit Current(const Gpu &gpu);
    Current(const Current &) = delete;
    ~Current();

  private:
    const cuda::Driver &driver;
  };

  void check(cuda::Status status, std::string_view action) const {
    driver.check(status, label, action);
  }

  GpuPool &pool() { return *memory; }
  /// Free and total bytes, as the driver counts them.
  std::pair<int64_t, int64_t> memoryInfo() const;

  /// The ranges must not overlap. Pageable host memory has been read when this
  /// returns; pinned memory, only after `synchronize`.
  void copy(void *to, const void *from, int64_t bytes,
            MlarrCopyDirection direction);
  void copyFrom(Gpu &source, void *to, const void *from, int64_t bytes);

  /// Waits for all work that was queued, and reports its failure.
  void synchronize() const;
  /// Makes `other`, a stream of this GPU, wait for the work queued so far.
  void precede(cuda::Stream other);

  const cuda::Driver &driver;
  const DeviceId device;
  /// Such as "gpu(0)".
  const std::string label;
  std::string name;
  /// The position of its best target in kGpuTargets.
  int level = 0;
  cuda::Stream stream = nullptr;

private:
  Gpu(const cuda::Driver &driver, int number);
  void precede(const Gpu &owner, cuda::Stream other);

  cuda::Context context = nullptr;
  GpuPool *memory = nullptr;
};

} // namespace mlarr
