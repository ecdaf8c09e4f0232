// A sum moves up into an earlier one, never the other way, because no read of a
// tensor may be delayed once buffers are reused.

#include "lowering/cpu/Passes.h"
#include "lowering/linalg/NestBuilder.h"

#include "mlir/Dialect/Linalg/Utils/Utils.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace mlarr {

#define GEN_PASS_DEF_MERGESUMS
#include "lowering/cpu/Passes.h.inc"

namespace {

/// The accumulators of more would not fit in registers. Those of sums across
/// rows are in memory, and there is room for the taps of a depthwise filter.
constexpr unsigned kMaxSums = 4, kMaxSumsAcrossRows = 9;
/// How many generics back to look, which keeps the pass linear.
constexpr int kMaxDistance = 8;

bool isFloatSum(linalg::GenericOp op) {
  Value total = op.getBody()->getTerminator()->getOperand(0);
  return op.hasPureTensorSemantics() && op.getNumReductionLoops() &&
         !op->hasAttr(kContractionAttr) && total.getType().isF32() &&
         total.getDefiningOp<arith::AddFOp>();
}

/// Each nest has views of its own.
bool isSameTensor(Value a, Value b) {
  auto first = a.getDefiningOp<tensor::ReshapeOp>();
  auto second = b.getDefiningOp<tensor::ReshapeOp>();
  if (!first || !second || a.getType() != b.getType())
    return a == b;
  auto sizes = [](tensor::ReshapeOp view) {
    return getAsOpFoldResult(view.getShape().getDefiningOp()->getOperands());
  };
  return first.getSource() == second.getSource() &&
         sizes(first) == sizes(second);
}

/// Then they also have the same extents.
bool visitOneTensorAlike(linalg::GenericOp a, linalg::GenericOp b) {
  if (a.getIteratorTypes() != b.getIteratorTypes() ||
      a.getIndexingMapsArray().back() != b.getIndexingMapsArray().back())
    return false;
  SmallVector<int64_t> extents = a.getStaticLoopRanges();
  if (extents != b.getStaticLoopRanges())
    return false;
  auto spans = [&](AffineMap map) {
    return llvm::all_of(llvm::seq(a.getNumLoops()), [&](unsigned loop) {
      return extents[loop] == 1 || map.isFunctionOfDim(loop);
    });
  };
  for (OpOperand *first : a.getDpsInputOperands())
    for (OpOperand *second : b.getDpsInputOperands())
      if (AffineMap map = a.getMatchingIndexingMap(first);
          map == b.getMatchingIndexingMap(second) &&
          isSameTensor(first->get(), second->get()) && spans(map))
        return true;
  return false;
}

/// Adds the views, sizes and fills after `point` that `op` needs, each after
/// its own. Fails if it needs anything that was computed there.
bool collectPreparations(Operation *op, Operation *point,
                         SetVector<Operation *> &found) {
  SetVector<Value> needed(op->operand_begin(), op->operand_end());
  getUsedValuesDefinedAbove(op->getRegions(), needed);
  for (Value value : needed) {
    Operation *source = value.getDefiningOp();
    if (!source || source->getBlock() != point->getBlock() ||
        source->isBeforeInBlock(point) || found.contains(source))
      continue;
    if ((source->getNumRegions() && !isa<linalg::FillOp>(source)) ||
        !collectPreparations(source, point, found))
      return false;
    found.insert(source);
  }
  return true;
}

void mergeInto(linalg::GenericOp first, linalg::GenericOp second) {
  SmallVector<Value> inputs, outputs;
  SmallVector<AffineMap> maps;
  for (linalg::GenericOp op : {first, second}) {
    llvm::append_range(inputs, op.getInputs());
    llvm::append_range(outputs, op.getOutputs());
    llvm::append_range(
        maps,
        ArrayRef(op.getIndexingMapsArray()).take_front(op.getNumDpsInputs()));
  }
  maps.append(outputs.size(), first.getIndexingMapsArray().back());
  auto joinBodies = [&](OpBuilder &builder, Location loc, ValueRange all) {
    ValueRange elements = all, totals = all.drop_front(inputs.size());
    SmallVector<Value> yielded;
    for (linalg::GenericOp op : {first, second}) {
      IRMapping mapping;
      mapping.map(op.getRegionInputArgs(), elements);
      mapping.map(op.getRegionOutputArgs(), totals);
      elements = elements.drop_front(op.getNumDpsInputs());
      totals = totals.drop_front(op.getNumDpsInits());
      for (Operation &inner : op.getBody()->without_terminator())
        builder.clone(inner, mapping);
      for (Value total : op.getBody()->getTerminator()->getOperands())
        yielded.push_back(mapping.lookup(total));
    }
    builder.create<linalg::YieldOp>(loc, yielded);
  };
  auto merged = OpBuilder(first).create<linalg::GenericOp>(
      first.getLoc(), TypeRange(ValueRange(outputs)), inputs, outputs, maps,
      first.getIteratorTypesArray(), joinBodies);
  first->replaceAllUsesWith(merged.getResults().drop_back());
  second->replaceAllUsesWith(merged.getResults().take_back());
  first.erase();
  second.erase();
}

void mergeWithEarlierSum(linalg::GenericOp sum) {
  unsigned mostSums =
      linalg::isParallelIterator(sum.getIteratorTypesArray().back())
          ? kMaxSumsAcrossRows
          : kMaxSums;
  int distance = 0;
  for (Operation *op = sum->getPrevNode();
       op && distance < kMaxDistance && isMemoryEffectFree(op);
       op = op->getPrevNode()) {
    auto earlier = dyn_cast<linalg::GenericOp>(op);
    distance += bool(earlier);
    SetVector<Operation *> preparations;
    if (!earlier || !isFloatSum(earlier) ||
        earlier.getNumResults() == mostSums ||
        !visitOneTensorAlike(earlier, sum) ||
        !collectPreparations(sum, earlier, preparations))
      continue;
    for (Operation *preparation : preparations)
      preparation->moveBefore(earlier);
    return mergeInto(earlier, sum);
  }
}

struct MergeSumsPass : impl::MergeSumsBase<MergeSumsPass> {
  void runOnOperation() override {
    SmallVector<linalg::GenericOp> sums;
    getOperation().walk([&](linalg::GenericOp op) {
      if (op.getNumResults() == 1 && isFloatSum(op))
        sums.push_back(op);
    });
    llvm::for_each(sums, mergeWithEarlierSum);
  }
};

} // namespace
} // namespace mlarr
