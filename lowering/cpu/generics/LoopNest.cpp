#include "lowering/cpu/generics/LoopNest.h"

#include "lowering/cpu/Buffers.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "llvm/ADT/SmallBitVector.h"

using namespace mlir;

namespace mlarr {
namespace {

/// The axes that an operand varies along, outermost first.
using AxisList = SmallVector<unsigned>;

bool isDenseBuffer(Value value) {
  auto type = dyn_cast<MemRefType>(value.getType());
  return type && type.getLayout().isIdentity();
}

Value wholeBufferOf(Value value) {
  auto part = value.getDefiningOp<memref::SubViewOp>();
  return part ? part.getSource() : value;
}

/// Upstream's test refuses a map that has more results than axes.
bool isProjectedPermutation(AffineMap map) {
  SmallVector<AffineExpr> axes(map.getResults());
  llvm::erase(axes, getAffineConstantExpr(0, map.getContext()));
  return AffineMap::get(map.getNumDims(), 0, axes, map.getContext())
      .isProjectedPermutation();
}

Value flatten(Emitter &e, Value buffer, ArrayRef<Val> sizes) {
  if (sizes.size() == 1)
    return buffer;
  auto type =
      MemRefType::get({ShapedType::kDynamic}, getElementTypeOrSelf(buffer));
  return denseView(e, buffer, type, productOf(e, sizes));
}

/// Whether `inner` directly follows `outer` in the list, or both are absent.
bool areAdjacent(const AxisList &axes, unsigned outer, unsigned inner) {
  const unsigned *found = llvm::find(axes, outer);
  if (found == axes.end())
    return !llvm::is_contained(axes, inner);
  return found + 1 != axes.end() && found[1] == inner;
}

/// The axes that the indices of `load` are computed from, except through other
/// loads.
AxisList axesOf(memref::LoadOp load) {
  AxisList axes;
  DenseSet<Operation *> seen;
  auto pending = llvm::to_vector(llvm::reverse(load.getIndices()));
  while (!pending.empty()) {
    Operation *op = pending.pop_back_val().getDefiningOp();
    if (!op || op->getBlock() != load->getBlock() || isa<memref::LoadOp>(op) ||
        !seen.insert(op).second)
      continue;
    auto index = dyn_cast<linalg::IndexOp>(op);
    if (index && !llvm::is_contained(axes, index.getDim()))
      axes.push_back(index.getDim());
    llvm::append_range(pending, llvm::reverse(op->getOperands()));
  }
  return axes;
}

/// The order in memory of whatever most of the traffic goes to: the result of
/// an elementwise op, or what a reduction reads along the most axes.
AxisList dominantOrder(linalg::GenericOp op, ArrayRef<AxisList> operands) {
  if (!op.getNumReductionLoops())
    return operands.back();
  SmallVector<AxisList> candidates(operands);
  for (auto load : op.getBody()->getOps<memref::LoadOp>())
    candidates.push_back(axesOf(load));
  // Among equals, the one that leaves the fewest others strided.
  auto score = [&](const AxisList &order) {
    auto isStrided = [&](const AxisList &other) {
      return !order.empty() && llvm::is_contained(other, order.back()) &&
             other.back() != order.back();
    };
    return std::pair(order.size(), -llvm::count_if(candidates, isStrided));
  };
  return *llvm::max_element(candidates, [&](const auto &a, const auto &b) {
    return score(a) < score(b);
  });
}

/// A reduction that reads nothing along its longest axis has no order of memory
/// to follow. That axis then fills the vectors, if the innermost one is short.
void preferLongAxis(linalg::GenericOp op, ArrayRef<Loop> axes,
                    ArrayRef<AxisList> operands, AxisList &order) {
  constexpr int64_t kShortExtent = 256;
  auto extentOf = [&](unsigned axis) {
    return axes[axis].extent.constant().value_or(kShortExtent);
  };
  if (!op.getNumReductionLoops() || order.empty() ||
      extentOf(order.back()) >= kShortExtent)
    return;
  unsigned *longest = llvm::max_element(
      order, [&](unsigned a, unsigned b) { return extentOf(a) < extentOf(b); });
  auto hasLongest = [&](const AxisList &list) {
    return llvm::is_contained(list, *longest);
  };
  if (extentOf(*longest) > kShortExtent &&
      llvm::none_of(operands, hasLongest) &&
      llvm::none_of(op.getBody()->getOps<memref::LoadOp>(),
                    [&](auto load) { return hasLongest(axesOf(load)); }))
    std::rotate(longest, longest + 1, order.end());
}

} // namespace

LogicalResult LoopNest::checkSupported(linalg::GenericOp op) {
  for (OpOperand &operand : op->getOpOperands())
    if (!isDenseBuffer(wholeBufferOf(operand.get())) ||
        !isProjectedPermutation(op.getMatchingIndexingMap(&operand)))
      return op.emitError() << "operand " << operand.getOperandNumber()
                            << " must be a dense buffer whose map is a "
                               "projected permutation";
  for (Operation &inner : op.getBody()->without_terminator()) {
    if (!wouldOpBeTriviallyDead(&inner))
      return inner.emitError("the body of a generic must have no side effects");
    auto load = dyn_cast<memref::LoadOp>(inner);
    if (load && (!isDenseBuffer(load.getMemRef()) ||
                 load.getMemRef().getParentBlock() == op.getBody()))
      return load.emitError("must read a dense buffer from outside the body");
  }
  return success();
}

LoopNest::LoopNest(Emitter &e, linalg::GenericOp op, const Target &target)
    : e(e), op(op), target(target) {
  // First one loop for each axis.
  unsigned operandCount = op->getNumOperands();
  SmallVector<Loop> axes;
  for (auto [axis, kind] : llvm::enumerate(op.getIteratorTypesArray()))
    axes.push_back({Val(), kind == utils::IteratorType::reduction,
                    static_cast<unsigned>(axis),
                    SmallVector<std::optional<Val>>(operandCount)});
  SmallVector<AxisList> operandAxes(operandCount);
  // Axes that some subview does not store right after the one before.
  llvm::SmallBitVector followsGap(axes.size());
  size_t inputsToRead = op.getNumDpsInputs();
  if (auto count = op->getAttrOfType<IntegerAttr>(kPrefetchedAttr))
    for (int64_t left = count.getInt(); left > 0; --left)
      prefetches.push_back({--inputsToRead, e.index(0)});
  for (auto [number, map] : llvm::enumerate(op.getIndexingMapsArray())) {
    Placement place(e, op->getOperand(number));
    buffers.push_back(flatten(e, place.dense, sizesOf(e, place.dense)));
    origins.push_back(place.origin);
    bool givesOnlyExtents =
        number < inputsToRead && op.getBody()->getArgument(number).use_empty();
    bool hasGap = false;
    for (auto [expr, size, stride, isPartial] : llvm::zip_equal(
             map.getResults(), place.sizes, place.strides, place.isPartial)) {
      auto dim = dyn_cast<AffineDimExpr>(expr);
      hasGap |= isPartial;
      if (dim && size.constant() != 1 && std::exchange(hasGap, false))
        followsGap.set(dim.getPosition());
      if (!dim)
        continue;
      Loop &axis = axes[dim.getPosition()];
      if (!axis.extent.value() || size.constant())
        axis.extent = size;
      if (givesOnlyExtents)
        continue;
      axis.strides[number] = stride;
      operandAxes[number].push_back(axis.axis);
    }
  }

  auto isUnit = [&](unsigned axis) {
    return axes[axis].extent.constant() == 1;
  };
  for (AxisList &list : operandAxes)
    llvm::erase_if(list, isUnit);
  AxisList dominant = dominantOrder(op, operandAxes), order;
  for (unsigned axis = 0; axis < axes.size(); ++axis)
    if (!llvm::is_contained(dominant, axis))
      order.push_back(axis);
  order.append(dominant);
  llvm::erase_if(order, isUnit);
  preferLongAxis(op, axes, operandAxes, order);

  llvm::SmallBitVector isIndexed(axes.size());
  op.walk([&](linalg::IndexOp index) { isIndexed.set(index.getDim()); });
  auto canMerge = [&](const Loop &outer, const Loop &inner) {
    return outer.isReduction == inner.isReduction && !isIndexed[outer.axis] &&
           !isIndexed[inner.axis] && !followsGap[inner.axis] &&
           llvm::all_of(operandAxes, [&](const AxisList &list) {
             return areAdjacent(list, outer.axis, inner.axis);
           });
  };
  for (unsigned axis : order) {
    Loop loop = axes[axis];
    if (!loops.empty() && canMerge(loops.back(), loop))
      loop.extent = loops.pop_back_val().extent * loop.extent;
    loops.push_back(loop);
  }
  if (loops.empty())
    loops.push_back({e.index(1), false, static_cast<unsigned>(axes.size()),
                     SmallVector<std::optional<Val>>(operandCount)});

  for (auto load : op.getBody()->getOps<memref::LoadOp>()) {
    Value buffer = load.getMemRef();
    if (indexedBuffers.contains(buffer))
      continue;
    Vals sizes = sizesOf(e, buffer);
    indexedBuffers[buffer] = {flatten(e, buffer, sizes),
                              denseStrides(e, sizes)};
  }
}

Vals LoopNest::extents() const {
  return llvm::map_to_vector(loops, [](const Loop &l) { return l.extent; });
}

Val LoopNest::offset(unsigned operand, ArrayRef<Val> positions) const {
  Val sum = origins[operand];
  for (auto [position, loop] : llvm::zip_first(positions, loops))
    if (loop.strides[operand])
      sum = position * *loop.strides[operand] + sum;
  return sum;
}

std::optional<Val> LoopNest::rowStride(unsigned operand) const {
  if (!inner().strides[operand] || isStrided(operand))
    return std::nullopt;
  return loops.end()[-2].strides[operand];
}

bool LoopNest::isStrided(unsigned operand) const {
  const std::optional<Val> &stride = inner().strides[operand];
  return stride && stride->constant() != 1;
}

} // namespace mlarr
