// What lowering/sparse/kernels/Kernels.h declares, for a GPU. The CPU's loops
// build rows entry by entry, in order. Here every entry has a thread, mostly
// through sorts, scans and searches of the dense primitives.
#pragma once

#include "lowering/gpu/threads/Device.h"
#include "lowering/sparse/kernels/Kernels.h"

namespace mlarr::device {

using sparse::ElementFunction;
using sparse::Stored;

Expr densify(const Stored &x);
Expr sumAlong(const Stored &x, Axes axes);
Expr multiplyByDense(const Stored &lhs, Expr rhs);
Expr dotRowsAt(Expr lhs, Expr rhs, const Stored &pattern);

Stored compressRows(Expr levels, const StorageType &storage, Sizes shape);
Stored mergeMatrices(const Stored &a, const Stored &b, bool needsBoth,
                     DType dtype, const ElementFunction &function);
Stored multiplyMatrices(const Stored &lhs, const Stored &rhs,
                        const StorageType &storage);

Expr parentsOf(Expr positions, Size count);
Expr combineBlocks(llvm::ArrayRef<Expr> values, llvm::ArrayRef<Expr> slots,
                   DType dtype, const ElementFunction &function);
Exprs copyRanges(llvm::ArrayRef<Expr> vectors, Expr begins, Expr positions,
                 Size total);

Exprs sortByKeys(Expr keys, llvm::ArrayRef<Expr> others);
std::pair<Expr, Expr> rankByTable(Expr keys, Size bound);

} // namespace mlarr::device
