// Parallel scans and sorts, which several ops rest on.
#pragma once

#include "lowering/support/Emitter.h"

namespace mlarr::device {

/// Running totals along the second axis of (rows, length, columns). The
/// callbacks take row-major offsets.
struct Scan {
  Val rows, length, columns;
  bool isReversed;
  Val identity;
  /// Must be associative and commutative, but for rounding.
  llvm::function_ref<Val(Val, Val)> combine;
  llvm::function_ref<Val(Val offset)> term;
  llvm::function_ref<void(Val offset, Val term, Val total)> store;
};
void scanLines(Emitter &e, const Scan &scan);

/// Rows of keys in ascending order, each with the `i64` position that it had in
/// its row. They start at `origin` in both buffers.
struct SortedRows {
  mlir::Value keys, positions;
  Val origin;
};
/// A stable sort of signed integers. Only the first `limit` places of each row
/// are defined.
SortedRows sortRows(Emitter &e, mlir::Value keys, Val rows, Val length,
                    Val limit);

} // namespace mlarr::device
