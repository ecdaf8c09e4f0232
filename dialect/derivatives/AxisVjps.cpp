// Reductions, scans and products.
#include "dialect/derivatives/Vjp.h"

using namespace mlir;

namespace mlarr {
namespace {

/// Lets a tensor with the shape of a reduction's result broadcast to its input.
template <typename Op>
Expr aligned(Op op, Expr reduced) {
  Axes axes = op.getAxes();
  // Broadcasting restores leading axes by itself.
  bool leading = axes.empty() || axes.back() == std::ssize(axes) - 1;
  if (op.getKeepdims() || leading || reduced.rank() == 0)
    return reduced;
  return expandDims(reduced, axes);
}

/// Ties share the gradient equally. NaNs tie with each other.
template <typename Op>
Grads extremumVjp(Op op, const Vjp &v) {
  Expr x = v.input(), g = asWideFloat(aligned(op, v.cotangent()));
  Expr wins = isEqual(x, aligned(op, v.result())) | isNan(x);
  Expr winners = sumKeeping(castTo(wins, g.dtype()), op.getAxes());
  return {where(wins, g / winners, 0)};
}

Grads prodVjp(ProdOp op, const Vjp &v) {
  // Scans are not defined on bools.
  auto asNumber = [](Expr x) {
    return x.dtype() == DType::Bool ? castTo(x, DType::Int8) : widened(x);
  };
  Expr partial = asNumber(v.input());
  Expr grad = asNumber(aligned(op, v.cotangent()));
  for (int64_t axis : op.getAxes()) {
    grad = grad * productOfOthers(partial, axis);
    partial = apply<ProdOp>(partial, Axes(axis), true);
  }
  return {grad};
}

/// Away from zeros, an element's gradient is the sum of g * y from there on,
/// divided by the element. At a zero, the same sum is taken with that zero left
/// out of the products. The second zero's gradient is 0 but has a derivative;
/// that of later zeros would only show in a third derivative, and is dropped.
Grads cumprodVjp(CumprodOp op, const Vjp &v) {
  int64_t axis = op.getAxis();
  bool reverse = op.getReverse();
  Expr x = asWideFloat(v.input()), g = asWideFloat(v.cotangent());
  auto sumOnward = [&](Expr products) {
    return apply<CumsumOp>(g * products, axis, !reverse);
  };
  auto sumWithout = [&](Expr leftOut) {
    return sumOnward(apply<CumprodOp>(where(leftOut, 1, x), axis, reverse));
  };

  Expr zero = isEqual(x, 0);
  Expr zerosSoFar = apply<CumsumOp>(castTo(zero, DType::Int64), axis, reverse);
  Expr first = zero & isEqual(zerosSoFar, 1);
  Expr second = zero & isEqual(zerosSoFar, 2);
  Expr firstValue = sumKeeping(where(first, x, 0), axis);

  Expr grad = where(second, firstValue * sumWithout(first | second), 0);
  grad = where(first, sumWithout(first), grad);
  Expr elsewhere = sumOnward(asWideFloat(v.result())) / where(zero, 1, x);
  return {where(zero, grad, elsewhere)};
}

} // namespace

Expr productOfOthers(Expr x, int64_t axis) {
  ImplicitLocOpBuilder &builder = x.builder();
  Sizes shape = x.shape();
  Size length = std::exchange(shape[axis], builder.getIndexAttr(1));
  Expr ones = broadcastTo(x.constant(1), shape);
  Expr before = apply<CumprodOp>(concatenate({ones, x}, axis), axis, false);
  Expr after = apply<CumprodOp>(concatenate({x, ones}, axis), axis, true);
  before = sliceAxis(before, axis, builder.getIndexAttr(0), length);
  return before * sliceAxis(after, axis, builder.getIndexAttr(1), length);
}

void defineAxisVjps(MLIRContext &c) {
  defVjp<SumOp>(c, [](SumOp op, const Vjp &v) {
    Expr g = aligned(op, v.cotangent());
    return Grads{broadcastTo(g, v.input().shape())};
  });
  defVjp<ProdOp>(c, [](ProdOp op, const Vjp &v) { return prodVjp(op, v); });
  defVjp<MaxOp>(c, [](MaxOp op, const Vjp &v) { return extremumVjp(op, v); });
  defVjp<MinOp>(c, [](MinOp op, const Vjp &v) { return extremumVjp(op, v); });

  defVjp<NormOp>(c, [](NormOp op, const Vjp &v) {
    // At the origin the input is 0, and so is the gradient.
    Expr length = aligned(op, v.result());
    Expr direction = v.input() / where(isEqual(length, 0), 1, length);
    return Grads{direction * aligned(op, v.cotangent())};
  });

  defVjp<CumsumOp>(c, [](CumsumOp op, const Vjp &v) {
    return Grads{
        apply<CumsumOp>(v.cotangent(), op.getAxis(), !op.getReverse())};
  });
  defVjp<CumprodOp>(
      c, [](CumprodOp op, const Vjp &v) { return cumprodVjp(op, v); });

  defVjp<SoftmaxOp>(c, [](SoftmaxOp op, const Vjp &v) {
    Expr g = widened(v.cotangent()), y = widened(v.result());
    return Grads{y * (g - sumKeeping(g * y, int64_t(op.getAxis())))};
  });
  defVjp<LogSoftmaxOp>(c, [](LogSoftmaxOp op, const Vjp &v) {
    Expr g = widened(v.cotangent()), y = widened(v.result());
    Expr total = sumKeeping(g, int64_t(op.getAxis()));
    return Grads{g - exp(y) * total};
  });

  defVjp<MatmulOp>(c, [](const Vjp &v) {
    return Grads{matmul(v.cotangent(), swapLastAxes(v.input(1))),
                 matmul(swapLastAxes(v.input(0)), v.cotangent())};
  });
}

} // namespace mlarr
