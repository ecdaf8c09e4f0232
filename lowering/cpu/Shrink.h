// Work that costs less outside MLIR's dialect conversion than inside it.
#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Rewrite/FrozenRewritePatternSet.h"

namespace mlarr {

/// Removes unused ops and repeated constants, describes the buffers that are
/// left, and turns loops and branches into blocks with `loopPatterns`.
void shrinkForConversion(mlir::func::FuncOp function,
                         const mlir::FrozenRewritePatternSet &loopPatterns);

} // namespace mlarr
