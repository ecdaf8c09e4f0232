// The pooling allocator. Any thread may call it, also after a fork.
#pragma once

#include <atomic>
#include <cstdint>
#include <string>

namespace mlarr {

inline constexpr int64_t kAlignment = 64;

/// Where memory is: the host, or GPU number n as n + 1.
using DeviceId = int32_t;
inline constexpr DeviceId kHost = 0;

/// The header in front of every allocation. It has room for what the owner must
/// remember, so that a buffer or a kernel's temporary is a single allocation.
struct alignas(kAlignment) Block {
  void *payload() { return this + 1; }
  static Block *owning(void *payload) {
    return static_cast<Block *>(payload) - 1;
  }

  // For a BufferRef.
  std::atomic<int64_t> references;
  void *data;
  void (*deleter)(void *);
  void *context;

  // For a list: the pool's while the block is cached, otherwise the owner's.
  Block *next;
  Block *previous;

  // Set by the allocator.
  int64_t bytes;
  int16_t sizeClass;
  int16_t offset;
  DeviceId device;
};

/// A block with `bytes` of uninitialized payload. Throws a Memory error when
/// the system refuses, or when the machine could never hold that much.
Block *allocateBlock(int64_t bytes);
void releaseBlock(Block *block) noexcept;

/// Live and peak bytes are as requested; cached bytes include rounding.
struct AllocatorStats {
  int64_t liveBytes = 0;
  int64_t peakBytes = 0;
  int64_t cachedBytes = 0;
};

AllocatorStats allocatorStats();

/// Such as "1048576 bytes (1.0 MiB)".
std::string describeSize(int64_t bytes);

/// Gives all cached blocks back to the system.
void releaseCachedMemory();

} // namespace mlarr
