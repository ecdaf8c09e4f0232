// The work on sparse tensors that dense ops cannot express. Each function emits
// one `mlarr.kernel`.
#pragma once

#include "lowering/linalg/conversion/Scalars.h"
#include "lowering/sparse/ops/Stored.h"

namespace mlarr::sparse {

inline constexpr llvm::StringLiteral kTooManyEntries =
    "a sparse array with {} entries needs positions of 64 bits";

/// From stored elements, or vectors of them, to a stored element.
using ElementFunction = std::function<Val(llvm::ArrayRef<Val>)>;

// Generics.cpp: one `linalg.generic` for any storage, whose loops upstream's
// sparsifier derives. Factors and terms are integers, `f32` or `f64`.

Expr densify(const Stored &x);
/// Floats are added in `f64`, and so is the result.
Expr sumAlong(const Stored &x, Axes axes);
Expr multiplyByDense(const Stored &lhs, Expr rhs);
/// The dot product of row i of `lhs` and row j of `rhs`, for each entry (i, j).
Expr dotRowsAt(Expr lhs, Expr rhs, const Stored &pattern);

// These three build a CSR matrix, or the levels of a CSC one.

/// `levels` is a dense matrix whose axes are in the order of the levels.
Stored compressRows(Expr levels, const StorageType &storage, Sizes shape);
/// `function` gets a zero for an entry that one of the two lacks.
Stored mergeMatrices(const Stored &a, const Stored &b, bool needsBoth,
                     DType dtype, const ElementFunction &function);
Stored multiplyMatrices(const Stored &lhs, const Stored &rhs,
                        const StorageType &storage);

// Entries.cpp and Keys.cpp: loops on single components.

/// For each of `count` children, the parent whose range of positions holds it.
Expr parentsOf(Expr positions, Size count);
/// Result i is `function` of block `slots[k][i]` of each `values[k]`, or of
/// zeros for a negative slot.
Expr combineBlocks(llvm::ArrayRef<Expr> values, llvm::ArrayRef<Expr> slots,
                   DType dtype, const ElementFunction &function);
Expr takeOrZero(Expr values, Expr slots);
/// Fills each range of `positions` with the elements from its begin on.
Exprs copyRanges(llvm::ArrayRef<Expr> vectors, Expr begins, Expr positions,
                 Size total);

/// The keys, which are below `bound`, and then the other vectors, in the stable
/// order of the keys.
Exprs sortByKeys(Expr keys, Size bound, llvm::ArrayRef<Expr> others);
/// `rankKeys`, in time and memory that grow with the bound.
std::pair<Expr, Expr> rankByTable(Expr keys, Size bound);

} // namespace mlarr::sparse
