// The passes from the linalg stage to the LLVM dialect.
#pragma once

#include "lowering/support/Target.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace mlarr {

#define GEN_PASS_DECL
#include "lowering/cpu/Passes.h.inc"

/// Registers the passes, `mlarr-loops-pipeline` and `mlarr-llvm-pipeline`.
void registerCpuLowering();

/// Emits an error at `loc` if there is no such target.
std::optional<Target> findTarget(llvm::StringRef name, mlir::Location loc);

} // namespace mlarr
