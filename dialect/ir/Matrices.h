// Expressions on batches of matrices.
#pragma once

#include "dialect/ir/Expr.h"

namespace mlarr {

/// Like `apply`, for an op with several results.
template <typename Op>
Exprs applyAll(llvm::ArrayRef<Expr> operands,
               llvm::ArrayRef<mlir::NamedAttribute> attributes = {}) {
  mlir::ImplicitLocOpBuilder &builder = operands.front().builder();
  mlir::OperationState state(builder.getLoc(), Op::getOperationName(),
                             asValues(operands), {}, attributes);
  return emitInferred(builder, state);
}

/// The results of `svd` or `eigh`.
template <typename Op>
Exprs spectrumWithVectors(Expr a) {
  mlir::Builder &builder = a.builder();
  return applyAll<Op>(
      a, builder.getNamedAttr("vectors", builder.getBoolAttr(true)));
}

// A batch of vectors, as matrices of one row or of one column.
inline Expr asRow(Expr x) { return expandDims(x, x.rank() - 1); }
inline Expr asColumn(Expr x) { return expandDims(x, x.rank()); }

} // namespace mlarr
