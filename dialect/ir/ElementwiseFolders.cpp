// Every rewrite here keeps each bit of the result, NaN payloads aside.
#include "dialect/ir/Expr.h"

using namespace mlir;

namespace mlarr {
namespace {

/// An operand can stand for the result only if it did not broadcast.
OpFoldResult replacement(Operation *op, Value value) {
  return value.getType() == op->getResult(0).getType() ? value : Value();
}

/// Tells 0.0 from -0.0 in floats.
bool isAll(Value value, double number) {
  std::optional<double> uniform = uniformValue(value);
  return uniform == number &&
         (!hasFloats(value) || std::signbit(*uniform) == std::signbit(number));
}

template <typename Op>
OpFoldResult foldRightIdentity(Op op, double identity) {
  return isAll(op.getRhs(), identity) ? replacement(op, op.getLhs()) : nullptr;
}

template <typename Op>
OpFoldResult foldIdentity(Op op, double identity) {
  if (OpFoldResult folded = foldRightIdentity(op, identity))
    return folded;
  return isAll(op.getLhs(), identity) ? replacement(op, op.getRhs()) : nullptr;
}

template <typename Op>
OpFoldResult foldRounding(Op op) {
  return hasFloats(op.getInput()) ? nullptr : replacement(op, op.getInput());
}

/// Whether `wide` is of the same kind as `narrow` and holds all of its values.
/// A detour through the other kind would stop gradients.
bool widens(DType narrow, DType wide) {
  if (narrow == DType::Bool)
    return isInteger(wide);
  return isFloat(narrow) == isFloat(wide) &&
         itemSize(narrow) < itemSize(wide) &&
         !(isSigned(narrow) && isUnsigned(wide));
}

/// Null for a float that becomes an integer, which back ends define.
Attribute convert(Attribute element, Type type) {
  auto integer = dyn_cast<IntegerAttr>(element);
  bool isSigned = integer && integer.getType().isSignlessInteger() &&
                  !integer.getType().isInteger(1);
  if (auto floatType = dyn_cast<FloatType>(type)) {
    APFloat number(floatType.getFloatSemantics());
    if (integer) {
      number.convertFromAPInt(integer.getValue(), isSigned,
                              APFloat::rmNearestTiesToEven);
    } else {
      bool inexact;
      number = cast<FloatAttr>(element).getValue();
      number.convert(floatType.getFloatSemantics(),
                     APFloat::rmNearestTiesToEven, &inexact);
    }
    return FloatAttr::get(type, number);
  }
  if (!integer)
    return nullptr;
  APInt bits = integer.getValue();
  unsigned width = type.getIntOrFloatBitWidth();
  if (width == 1)
    return BoolAttr::get(type.getContext(), !bits.isZero());
  return IntegerAttr::get(type, isSigned ? bits.sextOrTrunc(width)
                                         : bits.zextOrTrunc(width));
}

} // namespace

OpFoldResult NegativeOp::fold(FoldAdaptor) {
  auto inner = getInput().getDefiningOp<NegativeOp>();
  return inner ? replacement(*this, inner.getInput()) : nullptr;
}

// Adding 0.0 would turn -0.0 into 0.0.
OpFoldResult AddOp::fold(FoldAdaptor) { return foldIdentity(*this, -0.0); }

OpFoldResult SubtractOp::fold(FoldAdaptor) {
  return foldRightIdentity(*this, 0.0);
}

OpFoldResult MultiplyOp::fold(FoldAdaptor) { return foldIdentity(*this, 1); }
OpFoldResult DivideOp::fold(FoldAdaptor) { return foldRightIdentity(*this, 1); }
OpFoldResult PowerOp::fold(FoldAdaptor) { return foldRightIdentity(*this, 1); }

LogicalResult PowerOp::canonicalize(PowerOp op, PatternRewriter &rewriter) {
  if (!isAll(op.getRhs(), 2) || !replacement(op, op.getLhs()))
    return failure();
  rewriter.replaceOpWithNewOp<MultiplyOp>(op, op.getLhs(), op.getLhs());
  return success();
}

OpFoldResult FloorOp::fold(FoldAdaptor) { return foldRounding(*this); }
OpFoldResult CeilOp::fold(FoldAdaptor) { return foldRounding(*this); }
OpFoldResult TruncOp::fold(FoldAdaptor) { return foldRounding(*this); }
OpFoldResult RintOp::fold(FoldAdaptor) { return foldRounding(*this); }

OpFoldResult WhereOp::fold(FoldAdaptor) {
  if (std::optional<double> condition = uniformValue(getCondition()))
    return replacement(*this, *condition ? getOnTrue() : getOnFalse());
  return getOnTrue() == getOnFalse() ? replacement(*this, getOnTrue())
                                     : nullptr;
}

OpFoldResult CastOp::fold(FoldAdaptor adaptor) {
  if (OpFoldResult folded = replacement(*this, getInput()))
    return folded;
  if (auto splat = dyn_cast_if_present<SplatElementsAttr>(adaptor.getInput())) {
    Attribute element = convert(splat.getSplatValue<Attribute>(), getDtype());
    if (element && getType().hasStaticShape())
      return DenseElementsAttr::get(getType(), element);
  }
  auto inner = getInput().getDefiningOp<CastOp>();
  if (!inner || !widens(dtypeOfTensor(inner.getInput()), dtypeOfTensor(inner)))
    return nullptr;
  if (OpFoldResult folded = replacement(*this, inner.getInput()))
    return folded;
  getInputMutable().assign(inner.getInput());
  return getResult();
}

OpFoldResult BitcastOp::fold(FoldAdaptor) {
  return replacement(*this, getInput());
}

} // namespace mlarr
