#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace mlarr {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "lowering/aot/Passes.h.inc"

} // namespace mlarr
