// Which GPU a module is for, and how data crosses between it and the host.
#pragma once

#include "lowering/support/Emitter.h"

namespace mlarr::device {

/// What code generation needs to know about a GPU.
struct Gpu {
  /// "sm_80" or "sm_90".
  llvm::StringRef architecture;
  /// Whether products of `f32` may round their factors to 10 bits of fraction.
  bool allowsTf32;
};

/// A name is an architecture, optionally followed by "+tf32".
std::optional<Gpu> gpuNamed(llvm::StringRef name);

/// The CPU that the host's side of a GPU kernel is compiled for.
inline constexpr llvm::StringLiteral kHostTarget = "x86-64-v2";

/// The module's attribute with the name of its GPU.
inline constexpr llvm::StringLiteral kGpuAttr = "mlarr.gpu";
/// The GPU of the module that holds `op`, or that is `op`.
std::optional<Gpu> gpuOf(mlir::Operation *op);
/// Whether `builder` inserts into a module for a GPU.
bool isForGpu(mlir::OpBuilder &builder);

/// In a module for a GPU, a `memref.alloc` takes device memory unless it has
/// this attribute.
inline constexpr llvm::StringLiteral kHostAttr = "mlarr.host";
/// On a `gpu.memcpy`: its `MlarrCopyDirection`.
inline constexpr llvm::StringLiteral kDirectionAttr = "mlarr.direction";

/// Puts a new `memref.alloc` in the host's memory, and returns it.
mlir::Value onHost(mlir::Value allocation);
/// Whether the host can read the buffer.
bool isOnHost(mlir::Value buffer);
/// Copies between dense buffers of one shape, wherever they are.
void transfer(Emitter &e, mlir::Value to, mlir::Value from);
/// A copy of `buffer` in the other side's memory.
mlir::Value transferred(Emitter &e, mlir::Value buffer);

} // namespace mlarr::device
