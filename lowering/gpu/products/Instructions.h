// The PTX instructions of tiled products. An address in shared memory is an
// `i32`, which the assembler folds constants into.
#pragma once

#include "lowering/gpu/threads/Launch.h"

namespace mlarr::device {

/// The address of the block's dynamic shared memory, which may exceed 48 KiB.
Val dynamicShared(const ThreadBlock &block, int64_t bytes);
Vals loadShared(Val address, mlir::Type element, int64_t count);
void storeShared(Val address, llvm::ArrayRef<Val> values);

/// The `i64` address of a buffer's first element in the global state space.
Val globalAddressOf(Val buffer);
/// Starts to copy 4, 8 or 16 bytes, or else to write zeros.
void startCopy(Val to, Val from, int64_t bytes, Val isStored);
/// Ends a group of copies.
void commitCopies(Emitter &e);
/// Waits for all of the thread's groups but the `newest`.
void awaitCopies(Emitter &e, int64_t newest);

/// Four matrices of 8 rows of 16 bytes. Each lane names one row.
Vals loadMatrices(Val address, bool transposed);
/// The `i32` with the nearest number that has 10 bits of fraction.
Val roundToTf32(Val bits);
/// Adds to a warp's 16 by 8 `sums` a product over 32 bytes of k.
Vals multiplyMatrices(mlir::Type element, llvm::ArrayRef<Val> a,
                      llvm::ArrayRef<Val> b, llvm::ArrayRef<Val> sums);

} // namespace mlarr::device
