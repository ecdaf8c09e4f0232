// From the device's side of a GPU kernel to PTX.
#pragma once

#include "lowering/object/CodeGen.h"

namespace mlarr {

/// The nested module with the device's functions.
inline constexpr llvm::StringLiteral kDeviceModuleName = "device";
/// The host's global that is to hold their PTX.
inline constexpr llvm::StringLiteral kPtxName = "ptx";
/// On a device function: the threads of each of its blocks.
inline constexpr llvm::StringLiteral kThreadsAttr = "mlarr.threads";

/// Compiles the device's side of what `mlarr-gpu-llvm-pipeline` leaves, with
/// the functions that it needs from the bitcode file `libdevice`. `format` is
/// not `Object`. Throws `Error` on failure.
std::string generateDeviceCode(mlir::ModuleOp module, llvm::StringRef libdevice,
                               CodeFormat format);

/// The host's side of such a module, with `ptx` as a constant.
mlir::OwningOpRef<mlir::ModuleOp> hostSideOf(mlir::ModuleOp module,
                                             llvm::StringRef ptx);

} // namespace mlarr
