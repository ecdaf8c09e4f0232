// Decides what a backward pass keeps of the forward pass and what it
// recomputes.
#pragma once

#include "mlir/IR/Block.h"
#include "mlir/IR/Value.h"
#include "llvm/ADT/DenseSet.h"

namespace mlarr {

/// The tensors that `forward` must save so that the other ops of `body` can
/// compute `roots` cheaply from them and from the `given` values.
llvm::SmallVector<mlir::Value> chooseResiduals(
    mlir::Block &body, const llvm::DenseSet<mlir::Operation *> &forward,
    const llvm::DenseSet<mlir::Value> &given, mlir::ValueRange roots);

} // namespace mlarr
