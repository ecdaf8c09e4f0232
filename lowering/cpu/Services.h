// Emits the compiled side of runtime/include/mlarr/kernel_abi.h.
//
// These ops are in the LLVM dialect while their surroundings are not yet. The
// casts between the two cancel out in `mlarr-convert-to-llvm`.
#pragma once

#include "lowering/support/Emitter.h"

namespace mlir::LLVM {
class GlobalOp;
} // namespace mlir::LLVM

namespace mlarr {

mlir::Type pointerType(Emitter &e);
/// Views a value as its type before or after the conversion to LLVM.
mlir::Value castTo(Emitter &e, mlir::Type type, mlir::Value value);
mlir::Value constantI64(Emitter &e, int64_t value);

/// A private global with `text` and a NUL, in no module yet.
mlir::LLVM::GlobalOp stringConstant(mlir::Location loc, llvm::StringRef name,
                                    llvm::StringRef text);

mlir::Value addBytes(Emitter &e, mlir::Value pointer, int64_t bytes);
/// Reads a value of `type`, which may be `index`, at `bytes` past `pointer`.
mlir::Value loadAt(Emitter &e, mlir::Type type, mlir::Value pointer,
                   int64_t bytes);
/// Stores the values on the stack, at these offsets. An empty list gives null.
mlir::Value storeOnStack(Emitter &e, mlir::ValueRange values,
                         llvm::ArrayRef<int64_t> offsets, int64_t bytes);
/// The same for an array of 64-bit integers.
mlir::Value arrayOnStack(Emitter &e, mlir::ValueRange integers);

mlir::Value dataOf(Emitter &e, mlir::Value buffer);
/// The dense buffer at `data`, as a cast from `data` and the sizes. Most of
/// them only pass their data on, and so never need a descriptor.
mlir::Value bufferAt(Emitter &e, mlir::Value data, mlir::MemRefType type,
                     mlir::ValueRange dynamicSizes);

/// Gives the results of `bufferAt` in `root` their descriptors.
void describeBuffers(mlir::Operation *root);

/// The `MlarrServices *` of the function that `e` emits into.
mlir::Value currentServices(Emitter &e);
/// Calls the member of `MlarrServices` at `offset`. It returns `result`, if
/// that is not null.
mlir::Value callService(Emitter &e, size_t offset, mlir::Type result,
                        mlir::ValueRange arguments);

} // namespace mlarr
