// The sums of the gradients that reach each value in a reverse sweep.
#pragma once

#include "dialect/ir/Expr.h"

namespace mlarr {

class Cotangents {
public:
  void add(mlir::Value primal, Expr grad);
  /// Null where the sum is zero.
  Expr of(mlir::Value primal) const;

private:
  struct Sum {
    Expr total;
    Exprs terms;
  };
  llvm::DenseMap<mlir::Value, Sum> sums;
};

} // namespace mlarr
