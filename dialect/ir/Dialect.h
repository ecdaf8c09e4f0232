// The mlarr dialect and its ops.
#pragma once

#include "dialect/ir/Inference.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"
#include "mlir/Interfaces/ViewLikeInterface.h"

namespace mlarr {

// Base.td says what these traits mean.
template <typename Op>
class Broadcasting : public mlir::OpTrait::TraitBase<Op, Broadcasting> {};
template <typename Op>
class Expensive : public mlir::OpTrait::TraitBase<Op, Expensive> {};
template <typename Op>
class Composite : public mlir::OpTrait::TraitBase<Op, Composite> {};
template <typename Op>
class NonDifferentiable
    : public mlir::OpTrait::TraitBase<Op, NonDifferentiable> {};

/// The op's operands, then the values that its regions capture.
llvm::SmallVector<mlir::Value> inputsOf(mlir::Operation *op);

} // namespace mlarr

#include "dialect/ir/MlarrDialect.h.inc"

#define GET_OP_CLASSES
#include "dialect/ir/MlarrOps.h.inc"
