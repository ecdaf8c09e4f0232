#include "runtime/core/Buffer.h"

namespace mlarr {

void BufferRef::destroy(Block *block) noexcept {
  if (!block->deleter)
    return releaseBlock(block);
  block->deleter(block->context);
  delete block;
}

} // namespace mlarr
