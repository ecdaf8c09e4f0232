#pragma once

#include "lowering/gemm/GemmEmitter.h"

namespace mlarr {

/// Cuts the products into tiles and computes these on the thread pool. The cuts
/// depend on the shapes alone, so the results do not depend on the threads.
void emitProducts(GemmEmitter &e, const BatchedProduct &products);

} // namespace mlarr
