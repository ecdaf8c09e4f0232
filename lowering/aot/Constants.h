// The values of a function that are the same in every call.
#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/SetVector.h"

namespace mlarr {

/// Marks an argument whose value is known when a model is exported.
inline constexpr llvm::StringLiteral kConstantArgument = "mlarr.constant";

using Constants = llvm::SetVector<mlir::Value>;

/// The marked arguments, then in program order what pure ops compute from them
/// and from literals, also inside loops and branches. Tensors among them are
/// dense and have static shapes.
Constants findConstants(mlir::func::FuncOp function);

} // namespace mlarr
