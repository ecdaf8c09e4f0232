#include "dialect/ir/Expr.h"

#include "dialect/rules/Error.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace mlarr {

DType dtypeOfTensor(Value tensor) {
  return *dtypeOf(getElementTypeOrSelf(tensor));
}

std::optional<double> uniformValue(Value tensor) {
  if (auto broadcast = tensor.getDefiningOp<BroadcastToOp>())
    tensor = broadcast.getInput();
  SplatElementsAttr splat;
  if (!matchPattern(tensor, m_Constant(&splat)))
    return std::nullopt;
  if (hasFloats(tensor))
    return FloatAttr::getValueAsDouble(splat.getSplatValue<APFloat>());
  APInt bits = splat.getSplatValue<APInt>();
  return isSigned(dtypeOfTensor(tensor)) ? double(bits.getSExtValue())
                                         : double(bits.getZExtValue());
}

Size Expr::size(int64_t axis) const {
  if (type().isDynamicDim(axis))
    return emitter->create<tensor::DimOp>(tensor, axis).getResult();
  return emitter->getIndexAttr(type().getDimSize(axis));
}

Sizes Expr::shape() const {
  Sizes sizes;
  for (int64_t axis = 0; axis < rank(); ++axis)
    sizes.push_back(size(axis));
  return sizes;
}

Expr Expr::constant(double number) const {
  return scalar(*emitter, dtype(), number);
}

Exprs asExprs(ImplicitLocOpBuilder &builder, ValueRange tensors) {
  Exprs wrapped;
  for (Value tensor : tensors)
    wrapped.emplace_back(builder, tensor);
  return wrapped;
}

SmallVector<Value> asValues(ArrayRef<Expr> tensors) {
  return {tensors.begin(), tensors.end()};
}

Exprs emitInferred(ImplicitLocOpBuilder &builder, OperationState &state) {
  MLIRContext *context = builder.getContext();
  // MLIR's own inferring builders end the process if inference fails.
  if (failed(inferByRule(state.name.getStringRef(), context, state.location,
                         state.operands,
                         state.attributes.getDictionary(context), state.types)))
    throw Error(ErrorKind::Value,
                "cannot emit " + state.name.getStringRef().str());

  Operation *op = builder.create(state);
  SmallVector<Value> folded;
  if (failed(builder.tryFold(op, folded)) || folded.empty())
    return asExprs(builder, op->getResults());
  if (auto *rewriter =
          dyn_cast_if_present<RewriterBase::Listener>(builder.getListener()))
    rewriter->notifyOperationErased(op);
  op->erase();
  return asExprs(builder, folded);
}

Expr castTo(Expr x, DType dtype) {
  if (x.dtype() == dtype)
    return x;
  return apply<CastOp>(x, elementTypeOf(dtype, x.builder().getContext()));
}

Expr widened(Expr x) {
  bool narrow = isFloat(x.dtype()) && itemSize(x.dtype()) < 4;
  return narrow ? castTo(x, DType::Float32) : x;
}

Expr asWideFloat(Expr x) {
  return isFloat(x.dtype()) ? widened(x) : castTo(x, DType::Float64);
}

Expr scalar(ImplicitLocOpBuilder &builder, DType dtype, double number) {
  Type type = elementTypeOf(dtype, builder.getContext());
  Attribute element;
  if (isFloat(dtype))
    element = builder.getFloatAttr(type, number);
  else
    element = builder.getIntegerAttr(type, int64_t(number));
  auto value = DenseElementsAttr::get(RankedTensorType::get({}, type), element);
  return {builder, builder.create<ConstantOp>(value)};
}

Expr fromSize(ImplicitLocOpBuilder &builder, Size size) {
  auto type = RankedTensorType::get({}, builder.getI64Type());
  if (auto value = size.dyn_cast<Value>())
    return {builder, builder.create<FromSizeOp>(type, value)};
  int64_t number = cast<IntegerAttr>(size.get<Attribute>()).getInt();
  return {builder,
          builder.create<ConstantOp>(DenseElementsAttr::get(type, number))};
}

Expr zerosLike(Expr x) { return broadcastTo(x.constant(0), x.shape()); }

Expr iota(ImplicitLocOpBuilder &builder, ArrayRef<Size> shape, int64_t axis) {
  auto [statics, dynamics] = splitSizes(shape);
  return emit<IotaOp>(builder, dynamics, statics, axis, builder.getI64Type());
}

Expr positions(ImplicitLocOpBuilder &builder, ArrayRef<Size> shape) {
  if (shape.empty())
    return scalar(builder, DType::Int64, 0);
  Expr position = iota(builder, shape, 0);
  for (int64_t axis = 1; axis < std::ssize(shape); ++axis) {
    position = position * fromSize(builder, shape[axis]);
    position = position + iota(builder, shape, axis);
  }
  return position;
}

Expr broadcastTo(Expr x, ArrayRef<Size> shape) {
  auto [statics, dynamics] = splitSizes(shape);
  return apply<BroadcastToOp>(x, dynamics, statics);
}

Expr reshape(Expr x, ArrayRef<Size> shape) {
  auto [statics, dynamics] = splitSizes(shape);
  return apply<ReshapeOp>(x, dynamics, statics);
}

Expr withType(Expr x, Type type) {
  if (x.type() == type)
    return x;
  Sizes shape;
  for (auto [axis, size] : llvm::enumerate(cast<ShapedType>(type).getShape())) {
    if (ShapedType::isDynamic(size))
      shape.push_back(asValue(x.builder(), x.size(axis)));
    else
      shape.push_back(x.builder().getIndexAttr(size));
  }
  return reshape(x, shape);
}

Expr expandDims(Expr x, Axes axes) {
  Sizes shape = x.shape();
  for (int64_t axis : axes)
    shape.insert(shape.begin() + axis, x.builder().getIndexAttr(1));
  return reshape(x, shape);
}

Expr swapLastAxes(Expr x) {
  auto axes = llvm::to_vector(llvm::seq(x.rank()));
  std::swap(axes.end()[-1], axes.end()[-2]);
  return apply<TransposeOp>(x, axes);
}

Expr concatenate(ArrayRef<Expr> parts, int64_t axis) {
  return emit<ConcatenateOp>(parts.front().builder(), asValues(parts), axis);
}

Expr slice(Expr x, const StridedWindow &window) {
  auto [staticOffsets, offsets] = splitSizes(window.offsets);
  auto [staticSizes, sizes] = splitSizes(window.sizes);
  return apply<SliceOp>(x, offsets, staticOffsets, sizes, staticSizes,
                        window.strides);
}

Expr sliceAxis(Expr x, int64_t axis, Size offset, Size size) {
  StridedWindow window{Sizes(x.rank(), x.builder().getIndexAttr(0)), x.shape(),
                       SmallVector<int64_t>(x.rank(), 1)};
  window.offsets[axis] = offset;
  window.sizes[axis] = size;
  return slice(x, window);
}

Expr update(Expr x, Expr values, const StridedWindow &window) {
  auto [staticOffsets, offsets] = splitSizes(window.offsets);
  auto [staticSizes, sizes] = splitSizes(window.sizes);
  return apply<UpdateOp>(x, values, offsets, staticOffsets, sizes, staticSizes,
                         window.strides);
}

Expr gather(Expr x, ArrayRef<Expr> indices, int64_t axis, StringRef mode) {
  return apply<GatherOp>(x, asValues(indices), axis, mode);
}

Expr scatter(Expr x, Expr values, ArrayRef<Expr> indices, int64_t axis,
             bool accumulate, StringRef mode) {
  return apply<ScatterOp>(x, values, asValues(indices), axis, mode, accumulate);
}

Expr countAlong(Expr x, Axes axes) {
  Sizes sizes;
  for (int64_t axis : axes)
    sizes.push_back(x.size(axis));
  Expr count = fromSize(x.builder(), productOf(x.builder(), sizes));
  return castTo(count, x.dtype());
}

} // namespace mlarr
