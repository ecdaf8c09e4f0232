// The passes that take a module to a GPU.
#pragma once

#include "lowering/gpu/threads/Device.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace mlarr {

#define GEN_PASS_DECL
#include "lowering/gpu/Passes.h.inc"

} // namespace mlarr
