#pragma once

#include "lowering/support/Emitter.h"

namespace mlarr {

/// Shuffles are cheapest within segments of 128 bits.
inline int64_t segmentLanes(mlir::Type element) {
  return 128 / element.getIntOrFloatBitWidth();
}

/// Reads one segment, from `first` on, of the rows that begin at `starts`, and
/// returns a vector for each column. The rows fill a whole number of segments.
Vals loadColumns(mlir::Value buffer, llvm::ArrayRef<Val> starts, Val first);

} // namespace mlarr
