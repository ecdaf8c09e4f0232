// A generic as a few loops over flat buffers.
#pragma once

#include "lowering/support/Emitter.h"
#include "lowering/support/Target.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlarr {

/// The number of a generic's last inputs that it does not read, but brings into
/// the cache for the generics after it.
inline constexpr llvm::StringLiteral kPrefetchedAttr = "mlarr.prefetched";

/// One or more axes of a generic that are contiguous in every operand.
struct Loop {
  Val extent;
  bool isReduction;
  /// The innermost of the axes. One that `linalg.index` reads is never merged.
  unsigned axis;
  /// For each operand, the elements between two iterations. Empty where the
  /// operand is broadcast.
  llvm::SmallVector<std::optional<Val>> strides;
};

/// A buffer that the body loads from by index.
struct IndexedBuffer {
  mlir::Value flat;
  Vals strides;
};

struct LoopNest {
  /// Emits an error for a generic that is outside the linalg stage's contract.
  static mlir::LogicalResult checkSupported(mlir::linalg::GenericOp op);

  /// Emits the sizes and strides.
  LoopNest(Emitter &e, mlir::linalg::GenericOp op, const Target &target);

  const Loop &inner() const { return loops.back(); }
  Vals extents() const;
  /// The offset in an operand at these positions of the outermost loops.
  Val offset(unsigned operand, llvm::ArrayRef<Val> positions) const;
  /// Whether the innermost loop skips elements of the operand.
  bool isStrided(unsigned operand) const;
  /// The elements from one run of the innermost loop to the next, if that loop
  /// reads the operand in order and the runs differ.
  std::optional<Val> rowStride(unsigned operand) const;

  Emitter &e;
  mutable mlir::linalg::GenericOp op;
  const Target &target;
  /// Outermost first, and never empty. The innermost loop follows memory.
  llvm::SmallVector<Loop> loops;
  /// A one-dimensional view of each operand.
  llvm::SmallVector<mlir::Value> buffers;
  /// The offset in each operand where all positions are zero.
  Vals origins;
  llvm::DenseMap<mlir::Value, IndexedBuffer> indexedBuffers;
  /// Operands whose memory the loops ask for, so many elements ahead.
  llvm::SmallVector<std::pair<unsigned, Val>> prefetches;
};

} // namespace mlarr
