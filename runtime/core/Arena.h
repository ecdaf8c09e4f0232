// Packs the large temporaries of one call into a few long blocks.
#pragma once

#include "runtime/core/Buffer.h"

#include <vector>

namespace mlarr {

/// The pool keeps a freed block for its own size class, so a model that uses
/// many sizes touches far more memory than it ever holds. Here each temporary
/// takes the lowest gap that fits, whatever was there before. The blocks come
/// from the pool, and their pages cost nothing until they are touched.
class Arena {
public:
  /// 64-byte aligned memory, or null for a request that the pool should serve.
  void *allocate(int64_t bytes);
  /// Whether `memory` was the arena's.
  bool release(void *memory);
  /// Forgets all allocations and returns the blocks to the pool.
  void reset();

private:
  struct Extent {
    size_t block;
    int64_t begin, end;
    void *memory;
  };

  void *place(size_t block, int64_t bytes);

  std::vector<BufferRef> blocks;
  /// Ordered by block and then by position.
  std::vector<Extent> extents;
  int64_t turn = 0;
};

} // namespace mlarr
