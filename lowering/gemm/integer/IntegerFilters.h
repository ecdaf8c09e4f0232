// Filters of an `i16` input with `i8` panels. The `f32` result needs elements.
// Sums over blocks of channels are exact, and the blocks are added in `f32`.
#pragma once

#include "lowering/gemm/filters/Filters.h"

namespace mlarr {

void emitIntegerFilter(GemmEmitter &e, Filtering f);

/// Needs 3 by 3 adjacent taps, a stride of 1 and channels. Returns whether the
/// input's values were small enough; if not, it has done nothing.
Val emitIntegerWinograd(GemmEmitter &e, const Filtering &f);

} // namespace mlarr
