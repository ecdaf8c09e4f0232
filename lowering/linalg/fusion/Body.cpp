#include "lowering/linalg/fusion/Body.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace mlarr::fusion {
namespace {

/// What estimates assume for a dynamic size.
constexpr double kTypicalSize = 1024;
constexpr int kSlowOpCost = 4, kFunctionCost = 20;
/// From this length on, the vectors of a row outweigh the scalars before them.
constexpr int64_t kLongRow = 32;

double estimateCount(ArrayRef<int64_t> shape) {
  double count = 1;
  for (int64_t size : shape)
    count *=
        ShapedType::isDynamic(size) ? kTypicalSize : std::max<int64_t>(size, 1);
  return count;
}

/// Whether a position is `counter * stride + offset`, as those of slices are.
bool isStrided(Value position, Block *body) {
  Operation *op = position.getDefiningOp();
  if (position.getParentBlock() != body ||
      isa_and_present<linalg::IndexOp, arith::ConstantOp>(op))
    return true;
  return isa_and_present<arith::AddIOp, arith::MulIOp>(op) &&
         isStrided(op->getOperand(0), body) &&
         isStrided(op->getOperand(1), body);
}

bool isSlice(tensor::ExtractOp op) {
  return llvm::all_of(op.getIndices(), [&](Value position) {
    return isStrided(position, op->getBlock());
  });
}

/// The loop counters that a strided position is computed from.
int countCounters(Value position, Block *body) {
  Operation *op = position.getDefiningOp();
  if (position.getParentBlock() != body || isa<arith::ConstantOp>(op))
    return 0;
  if (isa<linalg::IndexOp>(op))
    return 1;
  return countCounters(op->getOperand(0), body) +
         countCounters(op->getOperand(1), body);
}

/// Sliding windows are strided too, but two counters share a position.
bool readsElementsOnce(tensor::ExtractOp op) {
  return isSlice(op) && llvm::all_of(op.getIndices(), [&](Value position) {
           return countCounters(position, op->getBlock()) <= 1;
         });
}

int costOf(Operation *op) {
  using namespace arith;
  using namespace math;
  if (auto extract = dyn_cast<tensor::ExtractOp>(op))
    return isSlice(extract) ? 0 : kSlowOpCost;
  if (isa<DivFOp, SqrtOp>(op))
    return kSlowOpCost;
  if (isa<DivSIOp, DivUIOp, RemSIOp, RemUIOp, RemFOp>(op))
    return kFunctionCost;
  // A select counts with its comparison. Arithmetic on positions mostly stays
  // outside the vectors.
  if (isa<ConstantOp, SelectOp>(op) ||
      llvm::all_of(op->getResultTypes(), llvm::IsaPred<IndexType>))
    return 0;
  bool isSimple =
      isa<ArithDialect>(op->getDialect()) ||
      isa<AbsFOp, CopySignOp, CeilOp, FloorOp, TruncOp, RoundEvenOp>(op);
  return isSimple ? 1 : kFunctionCost;
}

bool choosesWholeRows(linalg::GenericOp op) {
  using namespace arith;
  auto isColumn = [&](Value position) {
    auto index = position.getDefiningOp<linalg::IndexOp>();
    return index && index.getDim() + 1 == op.getNumLoops();
  };
  return llvm::all_of(
      op.getBody()->without_terminator(), [&](Operation &inner) {
        if (auto extract = dyn_cast<tensor::ExtractOp>(inner))
          return !extract.getIndices().empty() &&
                 isColumn(extract.getIndices().back());
        if (isa<linalg::IndexOp, ConstantOp, SelectOp, AndIOp>(inner))
          return true;
        return isa<AddIOp, SubIOp, MinSIOp, MaxSIOp, CmpIOp>(inner) &&
               inner.getOperand(0).getType().isIndex() &&
               llvm::none_of(inner.getOperands(), isColumn);
      });
}

bool readsInNestedRegion(linalg::GenericOp op) {
  return op.getBody()
      ->walk([&](Operation *inner) {
        bool reads = isa<tensor::ExtractOp, linalg::IndexOp>(inner);
        return reads && inner->getParentOp() != op ? WalkResult::interrupt()
                                                   : WalkResult::advance();
      })
      .wasInterrupted();
}

/// Takes each extent from where a tensor was made, if possible: a `tensor.dim`
/// of a tensor would keep it from being fused away.
Sizes extentsOf(linalg::GenericOp op, ArrayRef<AffineMap> maps) {
  Sizes extents(op.getNumLoops());
  for (unsigned number = maps.size();
       number-- > 0 && llvm::is_contained(extents, OpFoldResult());)
    for (auto [expr, size] : llvm::zip_equal(
             maps[number].getResults(), knownSizesOf(op.getOperand(number))))
      if (auto loop = dyn_cast<AffineDimExpr>(expr))
        if (!extents[loop.getPosition()])
          extents[loop.getPosition()] = size;

  for (auto [loop, extent] : llvm::enumerate(extents)) {
    Value operand;
    unsigned axis = 0;
    if (!extent &&
        succeeded(op.mapIterationSpaceDimToOperandDim(loop, operand, axis)))
      extent =
          OpBuilder(op).createOrFold<tensor::DimOp>(op.getLoc(), operand, axis);
  }
  return extents;
}

} // namespace

Sizes knownSizesOf(Value tensor) {
  while (auto op = tensor.getDefiningOp<DestinationStyleOpInterface>())
    tensor = op.getTiedOpOperand(cast<OpResult>(tensor))->get();
  if (auto empty = tensor.getDefiningOp<tensor::EmptyOp>())
    return Sizes(ArrayRef<OpFoldResult>(empty.getMixedSizes()));
  tensor::FromElementsOp shape;
  if (auto view = tensor.getDefiningOp<tensor::ReshapeOp>())
    shape = view.getShape().getDefiningOp<tensor::FromElementsOp>();

  Sizes sizes;
  for (auto [axis, size] :
       llvm::enumerate(cast<ShapedType>(tensor.getType()).getShape()))
    if (!ShapedType::isDynamic(size))
      sizes.push_back(Builder(tensor.getContext()).getIndexAttr(size));
    else
      sizes.push_back(shape ? shape.getOperand(axis) : OpFoldResult());
  return sizes;
}

std::unique_ptr<Body> Body::describe(linalg::GenericOp op) {
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  bool isMap = op.getNumReductionLoops() == 0;
  auto isProjection = [](AffineMap map) {
    return map.isProjectedPermutation(/*allowZeroInResults=*/true);
  };
  if (!op.hasPureTensorSemantics() || !llvm::all_of(maps, isProjection) ||
      readsInNestedRegion(op))
    return nullptr;
  if (isMap && (op.getNumResults() != 1 || !maps.back().isIdentity() ||
                !op.getRegionOutputArgs().front().use_empty()))
    return nullptr;

  auto body = std::make_unique<Body>();
  body->op = op;
  body->isMap = isMap;
  body->extents = extentsOf(op, maps);
  auto shape = llvm::map_to_vector(body->extents, [](OpFoldResult extent) {
    return getConstantIntValue(extent).value_or(ShapedType::kDynamic);
  });
  for (auto [input, element, map] :
       llvm::zip(op.getInputs(), op.getBody()->getArguments(), maps)) {
    SmallVector<int64_t> repeats;
    for (auto [loop, extent] : llvm::enumerate(shape))
      if (!map.isFunctionOfDim(loop))
        repeats.push_back(extent);
    if (!element.use_empty())
      body->reads.push_back({input, element, map, estimateCount(repeats)});
  }
  for (Operation &inner : op.getBody()->without_terminator()) {
    body->size += !isa<arith::ConstantOp>(inner);
    body->cost += costOf(&inner);
    if (auto index = dyn_cast<linalg::IndexOp>(inner))
      body->countedLoops.push_back(index.getDim());
    if (auto extract = dyn_cast<tensor::ExtractOp>(inner)) {
      double share = estimateCount(shape) /
                     estimateCount(extract.getTensor().getType().getShape());
      body->reads.push_back(
          {extract.getTensor(), extract, AffineMap(),
           readsElementsOnce(extract) ? std::min(share, 1.0) : share});
    }
  }
  body->choosesRows = !shape.empty() &&
                      estimateCount(shape.back()) >= kLongRow &&
                      choosesWholeRows(op);
  return body;
}

bool Body::isCopy() const {
  return isMap && size == 1 && reads.size() == 1 &&
         op.getBody()->getTerminator()->getOperand(0) == reads[0].element;
}

} // namespace mlarr::fusion
