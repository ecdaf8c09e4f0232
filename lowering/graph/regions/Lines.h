// What the rules of ops along axes share.
#pragma once

#include "lowering/graph/regions/Reader.h"

namespace mlarr::regions {

/// Up to this many terms of a reduction are written out, which lets it fuse.
inline constexpr int64_t kMaxUnrolled = 16;

enum class Fold { Sum, Product, Max, Min };

Field foldAlong(Reader &reader, Fold fold, const Field &terms,
                llvm::ArrayRef<Counter> reduced);
/// Folds `term` over every position of `shape`. Unrolling emits each term
/// apart.
Field foldOver(Reader &reader, Fold fold, llvm::ArrayRef<int64_t> shape,
               bool unrolls, llvm::function_ref<Field(PositionsRef)> term);

/// Applies an op to the lines that `line` counts along, which it gets as the
/// last axis. Reads each line of its result at `position`.
Field alongLines(Reader &reader, const Field &lines, const Position &line,
                 const Position &position,
                 llvm::function_ref<Expr(Expr, int64_t axis)> emit);

} // namespace mlarr::regions
