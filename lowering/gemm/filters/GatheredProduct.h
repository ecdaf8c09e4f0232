// The one micro-kernel of all filters.
#pragma once

#include "dialect/rules/Rules.h"
#include "lowering/gemm/GemmEmitter.h"

namespace mlarr {

using rules::kPanelWidth;

/// A matrix whose element (i, p) is at `offset + table[rows + i] +
/// table[depths + p]`. Windows of an image are one, so they are never stored.
struct Gathered {
  Val buffer, offset, table, rows, depths;
};

/// A matrix in panels of `kPanelWidth` columns, `stride` apart.
struct Panels {
  Val buffer, offset, stride;
};

/// Writes or adds `left` times `right`. `m` and `n` are at least 1.
void emitGatheredProduct(GemmEmitter &e, Gathered left, Panels right, Rows c,
                         Val m, Val n, Val k, Val accumulate);

/// The buffer from `offset` on. Its address is computed once, outside loops.
Val startingAt(Val buffer, Val offset);

/// A thread's table of `size` offsets.
Val allocateTable(GemmEmitter &e, Val size);
/// Sets `count` entries from `at` on to `first`, `first + step`, ...
void fillTable(GemmEmitter &e, Val table, Val at, Val count, Val first,
               Val step);

} // namespace mlarr
