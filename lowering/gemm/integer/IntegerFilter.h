#pragma once

#include "lowering/gemm/filters/Filters.h"

namespace mlarr {

/// Filters an `i16` input with `i8` panels. The `f32` result needs elements.
void emitIntegerFilter(GemmEmitter &e, Filtering f);

} // namespace mlarr
