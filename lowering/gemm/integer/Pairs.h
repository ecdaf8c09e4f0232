// The micro-kernel of integer products. A step of a sum takes a pair of
// neighbouring channels in `i16`, and adds its two products to an `i32`. That
// never saturates, unlike x86's multiplication of bytes.
#pragma once

#include "lowering/gemm/filters/GatheredProduct.h"

namespace mlarr {

/// The elements of one step of a panel: a pair for each filter.
inline constexpr int64_t kStepSize = 2 * kPanelWidth;
inline constexpr int64_t kPairStripRows = 6;

/// How many pairs, or sums, fill a vector.
inline int64_t pairLanes(GemmEmitter &e) { return e.target.lanes(32); }

/// One panel of `i8` weights.
struct BytePanel {
  Val buffer, offset, channels, taps;

  /// The pairs of `channel` and the next one, for `count` filters from `first`
  /// on. An odd last channel gets zeros as its partner.
  Val loadPairs(Val channel, Operand tap, Operand first, int64_t count) const;
};

/// `steps` steps of a widened panel.
struct PairPanel {
  Val buffer, offset, steps;
};

/// Multiplies some rows by a panel, with sums that wrap. The pair of a row at a
/// step lies at `offsetOf(step)` in its buffer. `use` gets each vector of sums.
void multiplyPairs(
    GemmEmitter &e, llvm::ArrayRef<Val> rows,
    llvm::function_ref<Val(Val step)> offsetOf, PairPanel panel,
    llvm::function_ref<void(int64_t row, Val column, Val sums)> use);

/// Calls `body` for strips that cover `rows`, with a strip's start and height.
void forEachPairStrip(GemmEmitter &e, Val rows,
                      llvm::function_ref<void(Val, int64_t)> body);

/// Writes or adds the first `count` of the sums, as floats.
void storeAsFloats(Val sums, Val buffer, Val position, Val count, Val adds);

} // namespace mlarr
