// What fusion needs to know about one generic.
#pragma once

#include "lowering/linalg/fusion/Access.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlarr::fusion {

/// An input that the body uses, or a `tensor.extract` in it.
struct Read {
  mlir::Value tensor;
  /// The block argument, or the result of the extract.
  mlir::Value element;
  /// Null for an extract.
  mlir::AffineMap map;
  /// About how often each element of the tensor is read.
  double share;
};

struct Body {
  /// Null for a generic that fusion cannot take apart.
  static std::unique_ptr<Body> describe(mlir::linalg::GenericOp op);

  /// Whether it only transposes or broadcasts its input.
  bool isCopy() const;

  mutable mlir::linalg::GenericOp op;
  /// All parallel with one result, so that it can be computed anywhere.
  bool isMap;
  Sizes extents;
  llvm::SmallVector<Read, 2> reads;
  /// The loops whose counters the body uses.
  llvm::SmallVector<int> countedLoops;
  /// The number of ops, and the work for one element in simple ops.
  int size = 1, cost = 0;
  /// Whether it only chooses long rows by their positions, as padding does when
  /// the channels are last. Its cost then falls on each row, not each element.
  bool choosesRows = false;
};

/// The sizes that made `tensor`; null where an axis is dynamic and they do not
/// show.
Sizes knownSizesOf(mlir::Value tensor);

} // namespace mlarr::fusion
