// Process-wide counts for the profiler.
#pragma once

#include <atomic>
#include <cstdint>

namespace mlarr {

struct Counters {
  std::atomic<int64_t> compiles = 0;
  /// Kernels read from the disk cache.
  std::atomic<int64_t> cacheHits = 0;
  std::atomic<int64_t> launches = 0;
};

inline Counters &counters() {
  static Counters instance;
  return instance;
}

} // namespace mlarr
