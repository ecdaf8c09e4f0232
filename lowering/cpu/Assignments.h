// What both back ends do around the lowering of generics.
#pragma once

#include "lowering/support/Emitter.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlarr {

/// A generic that writes `source`, a scalar or a buffer of the same shape.
void emitAssignment(Emitter &e, mlir::Value source, mlir::Value destination);
void replaceFill(mlir::linalg::FillOp fill);

/// Such as those that only gave a loop its extent.
void eraseUnusedBuffers(mlir::ModuleOp module);

} // namespace mlarr
