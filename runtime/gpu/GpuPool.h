// The pooling allocator of one GPU.
#pragma once

#include "runtime/core/FreeLists.h"
#include "runtime/gpu/Gpu.h"

#include <map>
#include <mutex>

namespace mlarr {

/// The driver's own calls are slow and make the GPU wait, so freed blocks are
/// kept, up to MLARR_GPU_POOL_LIMIT_MB. Their headers live on the host.
class GpuPool {
public:
  GpuPool(Gpu &gpu, int64_t capacity);

  /// 256-byte aligned; null if `bytes` is 0. Throws a Memory error.
  BufferRef allocate(int64_t bytes);
  void release(Block *block) noexcept;

  /// A copy of up to 8 bytes of host memory, which nothing may write to. Equal
  /// ones are shared, so a number that is used again is not sent again.
  BufferRef constant(const void *data, int64_t bytes);

  void dropCache();
  AllocatorStats stats();

  const int64_t capacity;

private:
  Block *allocateFresh(int64_t bytes, int sizeClass);
  void returnToDriver(Block *list) noexcept;

  Gpu &gpu;
  const int64_t limit;
  std::mutex mutex;
  FreeLists lists;
  std::map<std::pair<uint64_t, int64_t>, BufferRef> constants;
};

} // namespace mlarr
