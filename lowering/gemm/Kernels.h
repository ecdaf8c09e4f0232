// The serial routines that compute one tile of a product. Each overwrites its
// results, also when k is 0, and needs m and n of at least 1.

#pragma once

#include "lowering/gemm/GemmEmitter.h"

namespace mlarr {

/// Copies `count` by `depth` elements of a factor to `scratch` at `offset`, as
/// panels of `width` elements for each k. The last panel's padding is
/// arbitrary. Rows along k need a width of whole vectors.
void emitPack(GemmEmitter &e, Factor source, Val count, Val depth,
              int64_t width, Val scratch, Val offset);

/// The general case. `n` is at most `blockColumns`.
void emitPackedProduct(GemmEmitter &e, Product tile, Val scratch);

/// One matrix-vector product for each row of `a`, with no packing. The rows of
/// `a` must run along k, and unless those of `b` do too, `n` is at most
/// `vectorLength`.
void emitVectorProducts(GemmEmitter &e, Product tile, Val scratch);

/// Adds `slices` dense arrays of partial results in `f64`.
void emitSumOfSlices(GemmEmitter &e, Val partials, Val slices, Val results,
                     Val destination);

/// Has `body` write one dense result for each slice, and adds those into
/// `destination`. A single slice is written there directly.
void sumOverSlices(GemmEmitter &e, Val slices, Val results, Val destination,
                   llvm::function_ref<void(Val partials)> body);

/// The arguments that pass a product and scratch memory to `outline`.
inline llvm::SmallVector<Val *> argumentsOf(Product &p, Val &scratch) {
  llvm::SmallVector<Val *> arguments;
  for (Rows *rows : {&p.a.rows, &p.b.rows, &p.c})
    arguments.append({&rows->buffer, &rows->offset, &rows->stride});
  arguments.append({&p.m, &p.n, &p.k, &scratch});
  return arguments;
}

} // namespace mlarr
