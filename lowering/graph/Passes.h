#pragma once

#include "lowering/support/Huge.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace mlarr {

#define GEN_PASS_DECL
#include "lowering/graph/Passes.h.inc"

/// The work of `mlarr-simplify-ops`, on an op that is isolated from above.
void simplify(mlir::Operation *root);

/// Registers the passes and `mlarr-graph-pipeline`.
void registerGraphLowering();

} // namespace mlarr
