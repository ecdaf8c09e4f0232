// Generics that can run one after the other on a few rows at a time.
#pragma once

#include "lowering/support/Emitter.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlarr {

/// A generic whose first loops count the rows of its group.
struct RowOp {
  mlir::linalg::GenericOp op;
  /// The extent of each of its loops.
  Vals extents;
  /// Those of the first loops that may be longer than 1.
  llvm::SmallVector<unsigned> rowLoops;

  bool isProduct() const { return op->hasAttr("mlarr.contraction"); }
  /// The iterations of the other loops.
  Val workPerRow() const;
  /// The sizes of one row of `operand`, if its rows follow each other.
  std::optional<Vals> rowShape(mlir::OpOperand &operand) const;
};

struct RowGroup {
  /// In program order. Each reads only the current rows of what others write.
  llvm::SmallVector<RowOp> ops;
  /// A tile may not cross a multiple of this many rows, because some op counts
  /// them in several loops. Null if none does.
  Val line;
};

/// The group that ends in `root`, if one is worth tiling. `e` emits sizes just
/// before `root`.
std::optional<RowGroup> findRowGroup(Emitter &e, mlir::linalg::GenericOp root);

/// The ops that read or write `buffer`, also through views.
llvm::SmallVector<mlir::OpOperand *> accessesOf(mlir::Value buffer);

/// Has the generics of one tile ask for the memory of its results and of the
/// next tile's inputs while they compute.
void addPrefetches(Emitter &e, llvm::ArrayRef<mlir::linalg::GenericOp> tile);

/// Replaces the group with a parallel loop over tiles of rows.
void tileRowGroup(Emitter &e, const RowGroup &group);

} // namespace mlarr
