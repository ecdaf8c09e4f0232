#pragma once

#include "lowering/support/Emitter.h"

namespace mlarr {

/// Shuffles are cheapest within segments of 128 bits.
inline int64_t segmentLanes(mlir::Type element) {
  return 128 / element.getIntOrFloatBitWidth();
}

/// Takes one segment of each row, and returns a vector for each column. The
/// rows fill a whole number of segments.
Vals columnsOf(llvm::ArrayRef<Val> segments);

} // namespace mlarr
