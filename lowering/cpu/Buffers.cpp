#include "lowering/cpu/Buffers.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Dominance.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace mlarr {
namespace {

constexpr int64_t kCacheLine = 64;

bool recompute(Value value, Operation *point, IRMapping &copies) {
  if (copies.contains(value) || DominanceInfo().properlyDominates(value, point))
    return true;
  Operation *op = value.getDefiningOp();
  if (!op || op->getNumRegions() || !isMemoryEffectFree(op))
    return false;
  // A division may move within its block, but not out of a loop or a branch.
  if (!isSpeculatable(op) && op->getBlock() != point->getBlock())
    return false;
  for (Value operand : op->getOperands())
    if (!recompute(operand, point, copies))
      return false;
  OpBuilder(point).clone(*op, copies);
  return true;
}

} // namespace

Vals sizesOf(Emitter &e, Value buffer) {
  Vals sizes;
  for (auto [axis, size] :
       llvm::enumerate(cast<MemRefType>(buffer.getType()).getShape()))
    sizes.push_back(ShapedType::isDynamic(size) ? e.dim(buffer, axis)
                                                : e.index(size));
  return sizes;
}

Val productOf(Emitter &e, ArrayRef<Val> factors) {
  Val product = e.index(1);
  for (Val factor : factors)
    product = factor * product;
  return product;
}

Vals denseStrides(Emitter &e, ArrayRef<Val> sizes) {
  Vals strides(sizes.size());
  for (size_t axis = sizes.size(); axis-- > 0;)
    strides[axis] = axis + 1 == sizes.size()
                        ? e.index(1)
                        : sizes[axis + 1] * strides[axis + 1];
  return strides;
}

int64_t itemSizeOf(MemRefType type) {
  Type element = type.getElementType();
  return element.isIndex()
             ? sizeof(int64_t)
             : llvm::divideCeil(element.getIntOrFloatBitWidth(), 8);
}

Value denseView(Emitter &e, Value buffer, MemRefType type,
                ArrayRef<Val> sizes) {
  SmallVector<OpFoldResult> mixedSizes;
  for (auto [known, size] : llvm::zip_equal(type.getShape(), sizes))
    mixedSizes.push_back(ShapedType::isDynamic(known)
                             ? OpFoldResult(size.value())
                             : e.builder.getIndexAttr(known));
  SmallVector<Value> strides = Emitter::unwrap(denseStrides(e, sizes));
  return e.create<memref::ReinterpretCastOp>(
      type, stripDenseViews(buffer), e.builder.getIndexAttr(0), mixedSizes,
      getAsOpFoldResult(strides));
}

Value stripDenseViews(Value buffer) {
  while (isa_and_present<memref::CastOp, memref::ReinterpretCastOp>(
             buffer.getDefiningOp()) &&
         cast<MemRefType>(buffer.getType()).getLayout().isIdentity())
    buffer = buffer.getDefiningOp()->getOperand(0);
  return buffer;
}

Placement::Placement(Emitter &e, Value buffer)
    : dense(buffer), origin(e.index(0)), sizes(sizesOf(e, buffer)),
      isPartial(sizes.size(), false) {
  auto part = buffer.getDefiningOp<memref::SubViewOp>();
  if (!part) {
    strides = denseStrides(e, sizes);
    return;
  }
  dense = part.getSource();
  strides = denseStrides(e, sizesOf(e, dense));
  for (auto [axis, offset] : llvm::enumerate(part.getMixedOffsets())) {
    Val start = offset.is<Value>() ? e(offset.get<Value>())
                                   : e.index(*getConstantIntValue(offset));
    origin = start * strides[axis] + origin;
    isPartial[axis] = start.constant() != 0;
  }
}

// Upstream's lookup skips operands whose map has a 0 for a broadcast axis.
Vals loopExtents(Emitter &e, linalg::GenericOp op) {
  Vals sizes(op.getNumLoops());
  // Results first, whose sizes the ops that read them share.
  for (OpOperand &operand : llvm::reverse(op->getOpOperands()))
    for (auto [axis, index] :
         llvm::enumerate(op.getMatchingIndexingMap(&operand).getResults()))
      if (auto loop = dyn_cast<AffineDimExpr>(index)) {
        Val &known = sizes[loop.getPosition()];
        auto type = cast<ShapedType>(operand.get().getType());
        if (!known.value() || !type.isDynamicDim(axis))
          known = e.dim(operand.get(), axis);
      }
  return sizes;
}

Value allocate(Emitter &e, MemRefType type, ArrayRef<Val> sizes) {
  SmallVector<Value> dynamicSizes;
  for (auto [known, size] : llvm::zip_equal(type.getShape(), sizes))
    if (ShapedType::isDynamic(known))
      dynamicSizes.push_back(size);
  return e.create<memref::AllocOp>(type, dynamicSizes);
}

Value allocateCopy(Emitter &e, Value buffer) {
  Value copy =
      allocate(e, cast<MemRefType>(buffer.getType()), sizesOf(e, buffer));
  e.create<memref::CopyOp>(buffer, copy);
  return copy;
}

Value allocateOnStack(Emitter &e, Type element, int64_t count) {
  return e.create<memref::AllocaOp>(MemRefType::get({count}, element),
                                    e.builder.getI64IntegerAttr(kCacheLine));
}

void prefetch(Value buffer, Val offset, int64_t count) {
  int64_t line = kCacheLine / itemSizeOf(cast<MemRefType>(buffer.getType()));
  for (int64_t first = 0; first < count; first += line)
    offset.emitter().create<memref::PrefetchOp>(
        buffer, (offset + first).value(), /*isWrite=*/false,
        /*localityHint=*/2, /*isDataCache=*/true);
}

Value recomputeBefore(Value value, Operation *point) {
  IRMapping copies;
  return recompute(value, point, copies) ? copies.lookupOrDefault(value)
                                         : Value();
}

} // namespace mlarr
