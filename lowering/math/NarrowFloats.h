#pragma once

#include "lowering/support/Target.h"

#include "mlir/IR/BuiltinOps.h"

namespace mlarr {

/// Retypes every f16 and bf16 in the module to i16, and expands the conversions
/// from and to them. Fails with a diagnostic on arithmetic in these types.
mlir::LogicalResult lowerNarrowFloats(mlir::ModuleOp module, Target target);

} // namespace mlarr
