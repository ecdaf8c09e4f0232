// Convolutions with channels last. Each schedule is one parallel loop over
// routines that take every size as an argument, so the build compiles them.
#pragma once

#include "dialect/ir/Dialect.h"
#include "lowering/gemm/Cut.h"
#include "lowering/gemm/GemmEmitter.h"

#include <array>

namespace mlarr {

struct FilterAxis {
  Val size, windows, taps, stride, dilation, before;

  /// The places from the first window's start to the last one's end.
  Val covered() const {
    return (windows - 1) * stride + (taps - 1) * dilation + 1;
  }
};

/// A `mlarr.filter_call` on flattened buffers. Missing axes have size 1.
struct Filtering {
  Val input, factor, output;
  Val batch, channels, filters;
  std::array<FilterAxis, 3> axes;
  bool isPadded = true;

  Val pixels() const {
    return batch * axes[0].windows * axes[1].windows * axes[2].windows;
  }
  Val taps() const { return axes[0].taps * axes[1].taps * axes[2].taps; }
};

void emitFilterCall(GemmEmitter &e, FilterCallOp op);

// These need a result with elements.
void emitDirectFilter(GemmEmitter &e, const Filtering &f);
void emitDirectGradient(GemmEmitter &e, const Filtering &f);

// These also need 3 by 3 adjacent taps, a stride of 1, channels and pixels.
// They return whether the result is finite. If it is not, it is no good: the
// transforms spread an infinity over its whole tile.
Val emitWinogradFilter(GemmEmitter &e, const Filtering &f);
Val emitWinogradGradient(GemmEmitter &e, const Filtering &f);

struct Part {
  Val start, length;
};

/// Runs `body` in parallel for every combination of parts of the cuts, with the
/// number of the combination. `cost` is the work of one in vector operations.
void forEachPart(GemmEmitter &e, llvm::ArrayRef<Cut> cuts, Val cost,
                 llvm::function_ref<void(llvm::ArrayRef<Part>, Val)> body);

/// A distance between pixels that keeps them out of each other's cache sets.
Val spacedOut(Val channels);

} // namespace mlarr
