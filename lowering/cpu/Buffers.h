// Helpers for dense row-major buffers.
#pragma once

#include "lowering/support/Emitter.h"

namespace mlir::linalg {
class GenericOp;
} // namespace mlir::linalg

namespace mlarr {

Vals sizesOf(Emitter &e, mlir::Value buffer);
Val productOf(Emitter &e, llvm::ArrayRef<Val> factors);
/// In elements.
Vals denseStrides(Emitter &e, llvm::ArrayRef<Val> sizes);
int64_t itemSizeOf(mlir::MemRefType type);

/// The elements of `buffer` under another shape.
mlir::Value denseView(Emitter &e, mlir::Value buffer, mlir::MemRefType type,
                      llvm::ArrayRef<Val> sizes);
/// Undoes casts and `denseView`.
mlir::Value stripDenseViews(mlir::Value buffer);

/// Where a dense buffer, or a subview of one, has its elements.
struct Placement {
  Placement(Emitter &e, mlir::Value buffer);

  mlir::Value dense;
  Val origin;
  Vals sizes, strides;
  /// For each axis, whether the subview may leave some of it out.
  llvm::SmallVector<bool> isPartial;
};

/// The extent of each loop; a constant if any operand has it in its type.
Vals loopExtents(Emitter &e, mlir::linalg::GenericOp op);

mlir::Value allocate(Emitter &e, mlir::MemRefType type,
                     llvm::ArrayRef<Val> sizes);
mlir::Value allocateCopy(Emitter &e, mlir::Value buffer);
mlir::Value allocateOnStack(Emitter &e, mlir::Type element, int64_t count);

/// Asks for `count` elements of a flat buffer, which may lie beyond its end.
void prefetch(mlir::Value buffer, Val offset, int64_t count);

/// Makes `value` available before `point`, by repeating the pure ops that
/// compute it there. Returns null if it depends on anything else.
mlir::Value recomputeBefore(mlir::Value value, mlir::Operation *point);

} // namespace mlarr
