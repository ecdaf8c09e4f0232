// The bookkeeping of a pool, on the host or for a GPU.
#pragma once

#include "runtime/core/Allocator.h"

#include <algorithm>
#include <array>
#include <bit>

namespace mlarr {

// Size classes are 64, 128, 192 and 256 bytes, then four to each doubling.
inline constexpr int kClassCount = 4 * 48;
inline constexpr int kUnpooled = -1;

inline int classOf(int64_t bytes) {
  uint64_t last = std::max<int64_t>(bytes, 1) - 1;
  int shift = std::max<int>(std::bit_width(last), 9) - 3;
  return 4 * (shift - 6) + (last >> shift);
}

inline int64_t classBytes(int sizeClass) {
  int doublings = std::max(sizeClass / 4 - 1, 0);
  return int64_t{sizeClass - 4 * doublings + 1} << (doublings + 6);
}

inline int64_t payloadBytes(int64_t bytes, int sizeClass) {
  return sizeClass == kUnpooled ? bytes : classBytes(sizeClass);
}

/// The pool holds a lock around each call. Blocks that are returned as a list
/// are for it to free, outside the lock.
class FreeLists {
public:
  /// A cached block, or null.
  Block *take(int64_t bytes, int sizeClass) {
    Block *block = lists[sizeClass].first;
    if (!block)
      return nullptr;
    lists[sizeClass].first = block->next;
    block->bytes = bytes;
    totals.cachedBytes -= classBytes(sizeClass);
    countLive(bytes);
    return block;
  }

  /// Takes a block back, and returns those that exceed `limit` bytes.
  Block *give(Block *block, int64_t limit) {
    totals.liveBytes -= block->bytes;
    if (block->sizeClass == kUnpooled) {
      block->next = nullptr;
      return block;
    }
    List &list = lists[block->sizeClass];
    block->next = list.first;
    list = {block, ++clock};
    totals.cachedBytes += classBytes(block->sizeClass);
    return evictDownTo(limit);
  }

  void countLive(int64_t bytes) {
    totals.liveBytes += bytes;
    totals.peakBytes = std::max(totals.peakBytes, totals.liveBytes);
  }

  /// Unlinks blocks of the classes that have been idle longest.
  Block *evictDownTo(int64_t cachedBytes) {
    Block *evicted = nullptr;
    while (totals.cachedBytes > cachedBytes) [[unlikely]] {
      List &stalest =
          *std::ranges::min_element(lists, {}, [](const List &list) {
            return list.first ? list.lastUse : UINT64_MAX;
          });
      while (stalest.first && totals.cachedBytes > cachedBytes) {
        Block *block = stalest.first;
        stalest.first = block->next;
        totals.cachedBytes -= classBytes(block->sizeClass);
        block->next = evicted;
        evicted = block;
      }
    }
    return evicted;
  }

  AllocatorStats totals;

private:
  struct List {
    Block *first = nullptr;
    uint64_t lastUse = 0;
  };

  uint64_t clock = 0;
  std::array<List, kClassCount> lists;
};

} // namespace mlarr
