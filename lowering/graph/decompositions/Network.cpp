// Activations, normalizations and layers. Floats of 16 bits compute in `f32`.
#include "lowering/graph/decompositions/Decompositions.h"

using namespace mlir;

namespace mlarr {
namespace {

Exprs stopGradient(StopGradientOp, const Exprs &in) { return in; }

Exprs relu(ReluOp, const Exprs &in) { return {maximum(in[0], 0)}; }

// In these two, exp(-|x|) cannot overflow and keeps its precision in the tails.
Exprs sigmoid(SigmoidOp, const Exprs &in) {
  Expr x = widened(in[0]), decay = exp(-abs(x));
  Expr numerator = where(x >= 0, 1, decay);
  return {numerator / (1 + decay)};
}

Exprs softrelu(SoftreluOp, const Exprs &in) {
  Expr x = widened(in[0]), excess = apply<Log1pOp>(exp(-abs(x)));
  return {maximum(x, 0) + excess};
}

/// Makes the largest element along the axis 0, so that `exp` cannot overflow.
Expr shifted(Expr x, int64_t axis) {
  // An empty axis has no maximum. If it is dynamic, nothing reads the result.
  if (x.type().getDimSize(axis) == 0)
    return x;
  return x - apply<MaxOp>(x, Axes(axis), true);
}

Exprs softmax(SoftmaxOp op, const Exprs &in) {
  int64_t axis = op.getAxis();
  Expr weights = exp(shifted(widened(in[0]), axis));
  return {weights * (1 / sumKeeping(weights, axis))};
}

Exprs logSoftmax(LogSoftmaxOp op, const Exprs &in) {
  int64_t axis = op.getAxis();
  Expr x = shifted(widened(in[0]), axis);
  return {x - log(sumKeeping(exp(x), axis))};
}

/// The mean of nothing is 0 / 0, which is NaN.
Exprs mean(MeanOp op, const Exprs &in) {
  Expr x = widened(in[0]), count = countAlong(x, op.getAxes());
  return {apply<SumOp>(x, op.getAxes(), op.getKeepdims()) / count};
}

/// Treats all but the last axis of `lhs` as rows of one matrix. The gradient of
/// `rhs` is then one product too, and not a sum of many.
Expr multiplyRows(Expr lhs, Expr rhs, Expr bias = {}) {
  Sizes shape = lhs.shape();
  Size rows = productOf(lhs.builder(), ArrayRef(shape).drop_back());
  Expr product = matmul(reshape(lhs, {rows, shape.back()}), rhs);
  shape.back() = rhs.size(1);
  Expr result = bias ? product + bias : product;
  return lhs.rank() == 2 ? result : reshape(result, shape);
}

Exprs batchedMatmul(MatmulOp, const Exprs &in) {
  if (in[0].rank() == 2 || in[1].rank() != 2)
    return {};
  return {multiplyRows(in[0], in[1])};
}

Exprs fullyConnected(FullyConnectedOp op, const Exprs &in) {
  return {
      multiplyRows(in[0], swapLastAxes(in[1]), op.getBias() ? in[2] : Expr())};
}

} // namespace

void addNetworkDecompositions(Decompositions &table) {
  table.add(stopGradient);
  table.add(relu);
  table.add(sigmoid);
  table.add(softrelu);
  table.add(softmax);
  table.add(logSoftmax);
  table.add(mean);
  table.add(batchedMatmul);
  table.add(fullyConnected);
}

} // namespace mlarr
