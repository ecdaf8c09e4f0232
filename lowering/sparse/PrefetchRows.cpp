// A coordinate chooses a row of another operand, which no hardware prefetcher
// can guess. The coordinates further on in memory tell which rows come next.

#include "lowering/sparse/Loops.h"
#include "lowering/sparse/Passes.h"

using namespace mlir;

namespace mlarr {

#define GEN_PASS_DEF_PREFETCHROWS
#include "lowering/sparse/Passes.h.inc"

namespace sparse {
namespace {

/// What `index` will be some entries later; null unless it is a coordinate that
/// a loop reads in order.
Val coordinateAhead(Emitter &e, Value index, int64_t distance) {
  memref::LoadOp read = indexSource(index);
  auto loop =
      read ? scf::getForInductionVarOwner(read.getIndices()[0]) : nullptr;
  if (!loop || !loop->hasAttr(kDerivedAttr) || loop->hasAttr(kIndependentAttr))
    return {};
  OpBuilder::InsertionGuard guard(e.builder);
  e.builder.setInsertionPoint(read);
  Val last = e.dim(read.getMemref(), 0) - 1;
  return loadIndex(read.getMemref(),
                   min(e(loop.getInductionVar()) + distance, last));
}

void prefetchDenseRow(memref::LoadOp load, int64_t distance) {
  if (load.getIndices().size() != 2)
    return;
  OpBuilder builder(load);
  Emitter e(builder, load.getLoc());
  if (Val row = coordinateAhead(e, load.getIndices()[0], distance); row.value())
    prefetch(e, load.getMemref(), {row, load.getIndices()[1]});
}

void prefetchSparseRow(scf::ForOp entries, int64_t distance) {
  memref::LoadOp begin = indexSource(entries.getLowerBound());
  if (!begin)
    return;
  OpBuilder builder(entries);
  Emitter e(builder, entries.getLoc());
  Val row = coordinateAhead(e, begin.getIndices()[0], distance);
  if (!row.value())
    return;
  Val first = loadIndex(begin.getMemref(), row);
  for (auto load : entries.getOps<memref::LoadOp>())
    if (llvm::equal(load.getIndices(), ValueRange(entries.getInductionVar())))
      prefetch(e, load.getMemref(), first.value());
}

struct PrefetchRowsPass : impl::PrefetchRowsBase<PrefetchRowsPass> {
  using Base::Base;

  void runOnOperation() override {
    if (distance == 0)
      return;
    getOperation().walk([&](Operation *op) {
      if (auto load = dyn_cast<memref::LoadOp>(op))
        prefetchDenseRow(load, distance);
      else if (auto loop = dyn_cast<scf::ForOp>(op))
        prefetchSparseRow(loop, distance);
    });
  }
};

} // namespace
} // namespace sparse
} // namespace mlarr
