// How much work a parallel loop holds.
#pragma once

#include "lowering/support/Emitter.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlarr {

/// The least work, in vector operations, that is worth handing to another
/// thread. It takes several microseconds.
inline constexpr int64_t kTaskCost = 16384;

/// Whether `e` emits into a parallel loop, where further ones run serially.
bool isInTask(Emitter &e);

Val tripCount(Val begin, Val end, Val step);

/// The fewest iterations of `loop` that make a task. `e` emits just before it.
Val grainOf(Emitter &e, mlir::scf::ParallelOp loop);

} // namespace mlarr
