// The passes from ops on sparse tensors to dense ops and loops.
#pragma once

#include "mlir/Dialect/SparseTensor/IR/SparseTensor.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace mlarr {

#define GEN_PASS_DECL
#include "lowering/sparse/Passes.h.inc"

/// Registers the passes and the three sparse pipelines.
void registerSparseLowering();

} // namespace mlarr
