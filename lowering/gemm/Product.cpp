#include "lowering/gemm/Product.h"

#include "lowering/cpu/Buffers.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace mlarr {
namespace {

/// A buffer as the loops of the contraction see it.
struct Access {
  Val flat, origin;
  /// For each loop; 0 if the loop does not index the buffer.
  Vals strides;
  /// The loop of the last axis that may be longer than 1, if there is one.
  std::optional<unsigned> innermost;
};

Access readAccess(Emitter &e, Value buffer, AffineMap map) {
  Placement place(e, buffer);
  Access access{flatten(e(place.dense)), place.origin,
                Vals(map.getNumDims(), e.index(0)), std::nullopt};
  for (auto [axis, index] : llvm::enumerate(map.getResults())) {
    auto loop = dyn_cast<AffineDimExpr>(index);
    if (!loop || place.sizes[axis].constant() == 1)
      continue;
    access.strides[loop.getPosition()] = place.strides[axis];
    if (place.strides[axis].constant() == 1)
      access.innermost = loop.getPosition();
  }
  return access;
}

/// Copies an operand into a buffer with the given loops as its axes.
Access copyAccess(Emitter &e, Value buffer, AffineMap map,
                  ArrayRef<unsigned> loops, ArrayRef<Val> sizes) {
  MLIRContext *context = map.getContext();
  AffineMap order =
      AffineMap::getMultiDimMapWithTargets(map.getNumDims(), loops, context);
  SmallVector<OpFoldResult> shape;
  for (unsigned loop : loops)
    shape.push_back(getAsOpFoldResult(sizes[loop].value()));
  Value copy = e.create<memref::AllocOp>(shape, getElementTypeOrSelf(buffer));
  SmallVector<AffineMap> maps = {
      map.compose(inverseAndBroadcastProjectedPermutation(order)),
      e.builder.getMultiDimIdentityMap(loops.size())};
  e.create<linalg::GenericOp>(
      buffer, copy, maps,
      SmallVector<utils::IteratorType>(loops.size(),
                                       utils::IteratorType::parallel),
      [](OpBuilder &builder, Location loc, ValueRange elements) {
        builder.create<linalg::YieldOp>(loc, elements[0]);
      });
  return readAccess(e, copy, order);
}

/// Also appends the strides of the batch axes to `batchStrides`.
Factor readFactor(Emitter &e, Value buffer, AffineMap map, unsigned outer,
                  ArrayRef<Val> sizes, Vals &batchStrides) {
  unsigned k = sizes.size() - 1, batchRank = sizes.size() - 3;
  Access access = readAccess(e, buffer, map);
  auto isContiguous = [&](unsigned loop) {
    return access.innermost == loop || sizes[loop].constant() == 1;
  };
  if (!isContiguous(k) && !isContiguous(outer)) {
    SmallVector<unsigned> loops;
    for (unsigned loop = 0; loop < batchRank; ++loop)
      if (map.isFunctionOfDim(loop))
        loops.push_back(loop);
    loops.append({outer, k});
    access = copyAccess(e, buffer, map, loops, sizes);
  }
  llvm::append_range(batchStrides,
                     ArrayRef(access.strides).take_front(batchRank));
  bool alongK = access.innermost != outer && isContiguous(k);
  return {{access.flat, access.origin, access.strides[alongK ? outer : k]},
          alongK};
}

/// A batch of dense left matrices against one right matrix is one tall product,
/// which packs the right matrix once.
void foldBatchIntoRows(BatchedProduct &product, AffineMap aMap) {
  Product &first = product.first;
  ArrayRef<AffineExpr> axes = aMap.getResults();
  // Takes the last axis if it is this loop's.
  auto takeAxis = [&](unsigned loop) {
    if (axes.empty() || !axes.back().isFunctionOfDim(loop))
      return false;
    axes = axes.drop_back();
    return true;
  };
  unsigned m = product.axes.size();
  if (!takeAxis(m + 2) || !takeAxis(m))
    return;
  while (!product.axes.empty() && product.axes.back().bStride.constant() == 0 &&
         takeAxis(product.axes.size() - 1)) {
    BatchAxis axis = product.axes.pop_back_val();
    if (axis.size.constant() == 1)
      continue;
    first.m = first.m * axis.size;
    first.a = {{first.a.rows.buffer, first.a.rows.offset, first.k}, true};
  }
}

} // namespace

Val flatten(Val buffer) {
  constexpr int64_t kUnbounded = int64_t{1} << 56;
  Emitter &e = buffer.emitter();
  auto type = MemRefType::get({kUnbounded}, buffer.elementType());
  return e(e.create<memref::ReinterpretCastOp>(
      type, buffer, /*offset=*/0, type.getShape(), ArrayRef<int64_t>{1}));
}

Val BatchedProduct::count() const {
  Val total = first.m.emitter().index(1);
  for (const BatchAxis &axis : axes)
    total = total * axis.size;
  return total;
}

Product BatchedProduct::at(Val position) const {
  Product product = first;
  product.c = first.c.from(position * first.m, 0);
  for (const BatchAxis &axis : llvm::reverse(axes)) {
    bool outermost = &axis == axes.begin();
    // The floor of 1 keeps an empty batch from dividing by zero.
    Val size = max(axis.size, 1);
    Val index = outermost ? position : position % size;
    product.a.rows.offset = product.a.rows.offset + index * axis.aStride;
    product.b.rows.offset = product.b.rows.offset + index * axis.bStride;
    position = position / size;
  }
  return product;
}

bool isFloatProduct(linalg::GenericOp op) {
  unsigned loops = op.getNumLoops();
  if (!op.hasPureBufferSemantics() || op.getNumDpsInputs() != 2 ||
      op.getNumDpsInits() != 1 || loops < 3)
    return false;
  Type element = getElementTypeOrSelf(op.getDpsInits()[0]);
  auto isDense = [&](Value operand) {
    auto buffer = dyn_cast<MemRefType>(operand.getType());
    return buffer && buffer.getElementType() == element &&
           (buffer.getLayout().isIdentity() ||
            operand.getDefiningOp<memref::SubViewOp>());
  };
  auto isProjection = [](AffineMap map) {
    return map.isProjectedPermutation(/*allowZeroInResults=*/true);
  };
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  AffineMap resultMap =
      AffineMap::getMultiDimIdentityMap(loops, op.getContext())
          .getMajorSubMap(loops - 1);
  return (element.isF32() || element.isF64()) &&
         llvm::all_of(op.getOperands(), isDense) &&
         llvm::all_of(maps, isProjection) && maps[2] == resultMap &&
         !maps[0].isFunctionOfDim(loops - 2) &&
         !maps[1].isFunctionOfDim(loops - 3);
}

void eraseFill(linalg::GenericOp product) {
  Value result = product.getDpsInits()[0];
  linalg::FillOp fill;
  for (Operation *user : result.getUsers()) {
    Operation *op = product->getBlock()->findAncestorOpInBlock(*user);
    if (!op || !op->isBeforeInBlock(product) || isa<memref::DimOp>(user))
      continue;
    if (fill || !isa<linalg::FillOp>(op))
      return;
    fill = cast<linalg::FillOp>(op);
  }
  if (fill)
    fill.erase();
}

BatchedProduct readProduct(Emitter &e, linalg::GenericOp op) {
  Vals sizes = loopExtents(e, op);
  unsigned m = sizes.size() - 3, n = m + 1, k = m + 2;
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  Vals aStrides, bStrides;
  Factor a = readFactor(e, op.getOperand(0), maps[0], m, sizes, aStrides);
  // The product of a vector with itself has one input.
  unsigned right = op.getNumDpsInputs() - 1;
  Factor b =
      readFactor(e, op.getOperand(right), maps[right], n, sizes, bStrides);
  Access result = readAccess(e, op.getDpsInits()[0], maps.back());
  Rows c = {result.flat, result.origin, sizes[n]};

  BatchedProduct product{{a, b, c, sizes[m], sizes[n], sizes[k]}, {}};
  for (unsigned loop = 0; loop < m; ++loop)
    product.axes.push_back({sizes[loop], aStrides[loop], bStrides[loop]});
  foldBatchIntoRows(product, maps[0]);
  return product;
}

} // namespace mlarr
