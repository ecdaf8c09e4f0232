#pragma once

#include "lowering/support/Target.h"

#include "mlir/IR/BuiltinOps.h"

namespace mlarr {

/// Adds every `mlarr.gemm.*` function that a product on `target` may call.
void defineGemmRoutines(mlir::ModuleOp module, const Target &target);

} // namespace mlarr
