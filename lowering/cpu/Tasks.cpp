#include "lowering/cpu/Tasks.h"

#include "lowering/cpu/Buffers.h"

using namespace mlir;

namespace mlarr {
namespace {

/// Stands for a trip count that only the iterations themselves know, and for
/// the work behind a call.
constexpr int64_t kUnknownCount = 32;

/// Counts and costs saturate at `kTaskCost`, so their products fit.
Val repetitions(Emitter &e, Operation *op, scf::ParallelOp outer) {
  if (isa<scf::IfOp>(op))
    return e.index(1);
  auto loop = dyn_cast<scf::ForOp>(op);
  if (!loop)
    return e.index(kUnknownCount);
  Vals range;
  for (Value bound : loop->getOperands().take_front(3)) {
    Value known = recomputeBefore(bound, outer);
    if (!known)
      return e.index(kUnknownCount);
    range.push_back(e(known).to(e.builder.getIndexType()));
  }
  return min(tripCount(range[0], range[1], max(range[2], 1)), kTaskCost);
}

Val costOf(Emitter &e, Operation *parent, scf::ParallelOp outer) {
  int64_t flat = 0;
  Val nested = e.index(0);
  for (Region &region : parent->getRegions())
    for (Operation &op : region.getOps()) {
      flat += isa<CallOpInterface>(op) ? kUnknownCount : 1;
      if (op.getNumRegions()) {
        Val once = costOf(e, &op, outer);
        nested = repetitions(e, &op, outer) * once + nested;
      }
    }
  return min(nested + flat, kTaskCost);
}

} // namespace

bool isInTask(Emitter &e) {
  Operation *op = e.builder.getBlock()->getParentOp();
  while (op && !isa<scf::ParallelOp>(op))
    op = op->getParentOp();
  return op;
}

Val tripCount(Val begin, Val end, Val step) {
  return ceilDiv(max(end - begin, 0), step);
}

Val grainOf(Emitter &e, scf::ParallelOp loop) {
  auto given = loop->getAttrOfType<IntegerAttr>("mlarr.cost");
  Val cost = given ? e.index(std::max<int64_t>(given.getInt(), 1))
                   : costOf(e, loop, loop);
  return ceilDiv(kTaskCost, cost);
}

} // namespace mlarr
