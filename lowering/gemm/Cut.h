#pragma once

#include "lowering/support/Emitter.h"

namespace mlarr {

/// An axis of `extent` in `count` parts of `size`; the last may be shorter.
struct Cut {
  Val extent, size, count;

  Val start(Val part) const { return part * size; }
  Val length(Val part) const { return min(extent - start(part), size); }
};

/// Cuts into at most `parts` parts, and at least one.
inline Cut cut(Val extent, Val parts, int64_t multiple) {
  Val nonEmpty = max(extent, 1);
  Val size = roundUp(ceilDiv(nonEmpty, max(parts, 1)), multiple);
  return {extent, size, ceilDiv(nonEmpty, size)};
}

} // namespace mlarr
