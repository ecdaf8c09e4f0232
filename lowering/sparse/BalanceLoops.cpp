#include "lowering/cpu/Buffers.h"
#include "lowering/cpu/Tasks.h"
#include "lowering/linalg/conversion/SortKeys.h"
#include "lowering/sparse/Loops.h"
#include "lowering/sparse/Passes.h"

using namespace mlir;

namespace mlarr {

#define GEN_PASS_DEF_BALANCELOOPS
#include "lowering/sparse/Passes.h.inc"

namespace sparse {
namespace {

/// The work of starting a row, in entries.
constexpr int64_t kRowWeight = 2;
/// Dense elements that cost as much as an entry.
constexpr int64_t kElementsPerEntry = 8;
/// Each task prepares its private buffers anew.
constexpr int64_t kMostPrivateTasks = 16;
/// A cache line of `f32`.
constexpr int64_t kNarrowStrip = 16;

/// The longest inner loop whose length is known beforehand.
Val denseWidth(Emitter &e, scf::ForOp loop) {
  Val width = e.index(1);
  loop.getBody()->walk([&](scf::ForOp inner) {
    if (Value end = recomputeBefore(inner.getUpperBound(), loop))
      width = max(width, e(end));
  });
  return width;
}

class Cuts {
public:
  Cuts(Emitter &e, scf::ForOp loop, bool byEntries)
      : e(e), first(e(loop.getLowerBound())), last(e(loop.getUpperBound())) {
    if (loop->getAttrOfType<StringAttr>(kIndependentAttr) == kColumns) {
      cutColumns(loop);
      return;
    }
    positions = positionArrays(loop);
    Val cost = ceilDiv(denseWidth(e, loop), kElementsPerEntry);
    Val work = (weight(last) - weight(first)) * cost;
    tasks = max(min(work / kTaskCost, last - first), 1);
    if (!byEntries)
      positions.clear();
  }

  void limitTo(int64_t most) { tasks = min(tasks, most); }
  Val count() const { return tasks; }

  /// The first iteration of a task, or the end for the one after the last.
  Val start(Val task) {
    if (strip.value())
      return min(task * strip, last);
    if (positions.empty())
      return min(ceilDiv(last - first, tasks) * task + first, last);
    Val base = weight(first);
    Val share = ceilDiv(weight(last) - base, tasks) * task + base;
    Val steps = conversion::bitLength(last - first);
    return e.loop(0, steps, 1, {first, last}, [&](Val, Vals range) {
      Val middle = (range[0] + range[1]) >> 1;
      Val isEarly = (middle < range[1]) & (weight(middle) < share);
      return Vals{select(isEarly, middle + 1, range[0]),
                  select(isEarly, range[1], middle)};
    })[0];
  }

private:
  /// The work before a row, up to a constant.
  Val weight(Val row) {
    Val total = row * kRowWeight;
    for (Value array : positions)
      total = total + loadIndex(array, row);
    return total;
  }

  /// Every strip passes over all entries, so strips are not made narrower than
  /// it takes to have two.
  void cutColumns(scf::ForOp loop) {
    Val entries = e.index(0);
    loop.walk([&](memref::LoadOp load) {
      if (load.getIndices().size() == 1)
        entries = max(entries, e.dim(load.getMemref(), 0));
    });
    strip = select(last < 4 * kNarrowStrip, kNarrowStrip, 2 * kNarrowStrip);
    strip = select(entries < kTaskCost / 4, max(last, 1), strip);
    tasks = ceilDiv(last, strip);
  }

  Emitter &e;
  Val first, last, tasks, strip;
  SetVector<Value> positions;
};

/// The allocations of the loop's private buffers and the ops that prepare them.
SmallVector<Operation *> preparationOf(scf::ForOp loop) {
  DenseSet<Operation *> ops;
  for (auto alloc : loop->getBlock()->getOps<memref::AllocOp>()) {
    auto isInLoop = [&](Operation *user) { return loop->isAncestor(user); };
    if (!alloc->hasAttr(kPrivateAttr) ||
        llvm::none_of(alloc->getUsers(), isInLoop))
      continue;
    ops.insert(alloc);
    for (Operation *user : alloc->getUsers())
      if (!isInLoop(user))
        ops.insert(loop->getBlock()->findAncestorOpInBlock(*user));
  }
  SmallVector<Operation *> ordered;
  for (Operation &op : *loop->getBlock())
    if (ops.contains(&op))
      ordered.push_back(&op);
  return ordered;
}

void balance(scf::ForOp loop, bool byEntries) {
  OpBuilder builder(loop);
  Emitter e(builder, loop.getLoc());
  Cuts cuts(e, loop, byEntries);
  SmallVector<Operation *> moved = preparationOf(loop);
  if (!moved.empty())
    cuts.limitTo(kMostPrivateTasks);
  moved.push_back(loop);
  loop->removeAttr(kIndependentAttr);
  e.parallel(cuts.count(), kTaskCost, [&](Val task) {
    loop.setLowerBound(cuts.start(task));
    loop.setUpperBound(cuts.start(task + 1));
    for (Operation *op : moved)
      op->moveBefore(builder.getBlock()->getTerminator());
  });
}

struct BalanceLoopsPass : impl::BalanceLoopsBase<BalanceLoopsPass> {
  using Base::Base;

  void runOnOperation() override {
    SmallVector<scf::ForOp> loops;
    getOperation().walk([&](scf::ForOp loop) {
      auto along = loop->getAttrOfType<StringAttr>(kIndependentAttr);
      if (along && (sparseLoops || along != kSparseLevel))
        loops.push_back(loop);
    });
    for (scf::ForOp loop : loops)
      balance(loop, byEntries);
  }
};

} // namespace
} // namespace sparse
} // namespace mlarr
