// Folders and canonicalizations of the ops that are not elementwise. None
// changes a type: a size that became a static 1 would start to broadcast.
#include "dialect/ir/Expr.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/PatternMatch.h"

using namespace mlir;

namespace mlarr {
namespace {

template <typename Op>
bool keepsType(Op op) {
  return op.getInput().getType() == op.getType();
}

template <typename Op>
OpFoldResult foldReduction(Op op) {
  bool onlyUnitAxes = llvm::all_of(op.getAxes(), [&](int64_t axis) {
    return op.getInput().getType().getDimSize(axis) == 1;
  });
  return onlyUnitAxes && keepsType(op) ? op.getInput() : Value();
}

bool isSizeOf(Size size, TypedValue<RankedTensorType> tensor, int64_t axis) {
  if (auto value = size.dyn_cast<Value>())
    if (auto dim = value.getDefiningOp<tensor::DimOp>())
      return dim.getSource() == tensor && dim.getConstantIndex() == axis;
  return getConstantIntValue(size) == tensor.getType().getDimSize(axis);
}

bool isShapeOf(ArrayRef<Size> sizes, TypedValue<RankedTensorType> tensor) {
  return llvm::all_of(llvm::enumerate(sizes), [&](auto entry) {
    return isSizeOf(entry.value(), tensor, entry.index());
  });
}

template <typename Op>
bool coversInput(Op op) {
  StridedWindow window = windowOf(op);
  return llvm::all_of(window.offsets, isZeroIndex) &&
         llvm::all_of(window.strides, [](int64_t step) { return step == 1; }) &&
         isShapeOf(window.sizes, op.getInput());
}

/// Makes `op` read the input of a producer of its own kind.
template <typename Op>
bool skipProducer(Op op) {
  auto producer = op.getInput().template getDefiningOp<Op>();
  if (producer)
    op.getInputMutable().assign(producer.getInput());
  return producer;
}

bool swapsLastAxes(ArrayRef<int64_t> axes) {
  return axes.size() >= 2 && axes.end()[-2] == std::ssize(axes) - 1 &&
         isIdentityPermutation(axes.drop_back(2));
}

} // namespace

OpFoldResult ConstantOp::fold(FoldAdaptor) { return getValue(); }

OpFoldResult FromSizeOp::fold(FoldAdaptor adaptor) {
  if (auto size = dyn_cast_if_present<IntegerAttr>(adaptor.getSize()))
    return DenseElementsAttr::get(cast<ShapedType>(getType()), size.getInt());
  auto producer = getSize().getDefiningOp<ToSizeOp>();
  return producer ? producer.getInput() : Value();
}

OpFoldResult ToSizeOp::fold(FoldAdaptor adaptor) {
  if (auto size = dyn_cast_if_present<SplatElementsAttr>(adaptor.getInput()))
    return IntegerAttr::get(getType(), size.getSplatValue<int64_t>());
  auto producer = getInput().getDefiningOp<FromSizeOp>();
  return producer ? producer.getSize() : Value();
}

LogicalResult CheckOp::canonicalize(CheckOp op, PatternRewriter &rewriter) {
  if (uniformValue(op.getCondition()) != 1)
    return failure();
  rewriter.eraseOp(op);
  return success();
}

OpFoldResult SumOp::fold(FoldAdaptor) { return foldReduction(*this); }
OpFoldResult ProdOp::fold(FoldAdaptor) { return foldReduction(*this); }
OpFoldResult MaxOp::fold(FoldAdaptor) { return foldReduction(*this); }
OpFoldResult MinOp::fold(FoldAdaptor) { return foldReduction(*this); }
OpFoldResult MeanOp::fold(FoldAdaptor) { return foldReduction(*this); }

OpFoldResult BroadcastToOp::fold(FoldAdaptor) {
  // Only a static 1 broadcasts, so equal types mean equal sizes.
  if (keepsType(*this))
    return getInput();
  return skipProducer(*this) ? getResult() : Value();
}

OpFoldResult ReshapeOp::fold(FoldAdaptor adaptor) {
  auto constant = dyn_cast_if_present<DenseElementsAttr>(adaptor.getInput());
  if (constant && constant.isSplat() && getType().hasStaticShape())
    return constant.reshape(getType());

  bool skipped = skipProducer(*this);
  // The number of elements determines a single dynamic size.
  bool determined = getType().getNumDynamicDims() <= 1 &&
                    !llvm::is_contained(getType().getShape(), 0);
  if (keepsType(*this) &&
      (determined ||
       isShapeOf(mixedSizes(getStaticShape(), getShape(), getContext()),
                 getInput())))
    return getInput();
  return skipped ? getResult() : Value();
}

OpFoldResult TransposeOp::fold(FoldAdaptor) {
  auto producer = getInput().getDefiningOp<TransposeOp>();
  if (producer) {
    setAxes(applyPermutation(producer.getAxes(), getAxes()));
    skipProducer(*this);
  }
  if (isIdentityPermutation(getAxes()) && keepsType(*this))
    return getInput();
  return producer ? getResult() : Value();
}

/// Products read transposed operands in place, but a transposed result is a
/// copy. The gradient of every weight of `fully_connected` has this form.
LogicalResult TransposeOp::canonicalize(TransposeOp op,
                                        PatternRewriter &rewriter) {
  auto product = op.getInput().getDefiningOp<MatmulOp>();
  if (!product || !product->hasOneUse() || !swapsLastAxes(op.getAxes()) ||
      product->getBlock() != op->getBlock())
    return failure();
  ImplicitLocOpBuilder builder(product.getLoc(), rewriter);
  Value lhs = swapLastAxes({builder, product.getRhs()});
  Value rhs = swapLastAxes({builder, product.getLhs()});
  rewriter.replaceOpWithNewOp<MatmulOp>(op, op.getType(), lhs, rhs);
  return success();
}

OpFoldResult ConcatenateOp::fold(FoldAdaptor) {
  Value first = getInputs().front();
  return getInputs().size() == 1 && first.getType() == getType() ? first
                                                                 : Value();
}

OpFoldResult SliceOp::fold(FoldAdaptor) {
  return keepsType(*this) && coversInput(*this) ? getInput() : Value();
}

LogicalResult SliceOp::canonicalize(SliceOp op, PatternRewriter &rewriter) {
  auto producer = op.getInput().getDefiningOp<SliceOp>();
  if (!producer)
    return failure();
  StridedWindow outer = windowOf(producer), window = windowOf(op);
  SmallVector<int64_t> strides(window.strides);
  for (auto [stride, factor] : llvm::zip(strides, outer.strides))
    if (llvm::MulOverflow(int64_t(stride), factor, stride))
      return failure();

  ImplicitLocOpBuilder builder(op.getLoc(), rewriter);
  for (auto [offset, start, stride] :
       llvm::zip(window.offsets, outer.offsets, outer.strides))
    offset =
        addSizes(builder, start,
                 multiplySizes(builder, offset, builder.getIndexAttr(stride)));
  auto [staticOffsets, offsets] = splitSizes(window.offsets);
  rewriter.replaceOpWithNewOp<SliceOp>(op, op.getType(), producer.getInput(),
                                       offsets, staticOffsets, op.getSizes(),
                                       op.getStaticSizes(), strides);
  return success();
}

OpFoldResult UpdateOp::fold(FoldAdaptor) {
  return getValues().getType() == getType() && keepsType(*this) &&
                 coversInput(*this)
             ? getValues()
             : Value();
}

} // namespace mlarr
