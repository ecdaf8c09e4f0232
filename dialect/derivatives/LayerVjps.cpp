// Windows, convolutions, pooling and normalization.
#include "dialect/derivatives/Vjp.h"
#include "dialect/ir/Filters.h"

using namespace mlir;

namespace mlarr {
namespace {

/// Moves the batch axis of `x` to `position`, and views what is before it as
/// the rows of one matrix for each group.
Expr asGroupMatrices(Expr x, int64_t position, int64_t groups) {
  ImplicitLocOpBuilder &builder = x.builder();
  auto axes = llvm::to_vector(llvm::seq(x.rank()));
  std::rotate(axes.begin(), axes.begin() + 1, axes.begin() + position + 1);
  x = apply<TransposeOp>(x, axes);
  Sizes shape = x.shape();
  Size rows = productOf(builder, ArrayRef(shape).take_front(position));
  return reshape(x, {builder.getIndexAttr(groups),
                     divideSize(builder, rows, groups),
                     productOf(builder, ArrayRef(shape).drop_front(position))});
}

/// The gradients of the weight and the bias, given the tensors on the two sides
/// of the convolution. One product sums over the batch and the windows.
template <typename Op>
void addParameterGrads(Grads &grads, Op op, const Vjp &v, Expr image,
                       Expr filtered) {
  Sliding sliding(op);
  Expr taps = asGroupMatrices(sliding.windows(widened(image)),
                              sliding.rank() + 1, op.getGroups());
  Expr responses = asGroupMatrices(widened(filtered), 1, op.getGroups());
  grads.push_back(
      reshape(matmul(responses, swapLastAxes(taps)), v.input(1).shape()));
  if (!op.getBias())
    return;
  SmallVector<int64_t> axes = sliding.tapAxes(image);
  axes.insert(axes.begin(), 0);
  grads.push_back(apply<SumOp>(v.cotangent(), axes, false));
}

Grads convolutionVjp(ConvolutionOp op, const Vjp &v) {
  Sliding s(op);
  auto [statics, dynamics] = splitSizes(s.slidSizes(v.input()));
  Grads grads{apply<DeconvolutionOp>(
      v.cotangent(), v.input(1), Value(), dynamics, statics, s.kernel,
      s.strides, s.dilations, s.before, s.after, op.getGroups())};
  addParameterGrads(grads, op, v, v.input(), v.cotangent());
  return grads;
}

Grads deconvolutionVjp(DeconvolutionOp op, const Vjp &v) {
  Sliding s(op);
  Grads grads{apply<ConvolutionOp>(v.cotangent(), v.input(1), Value(), s.kernel,
                                   s.strides, s.dilations, s.before, s.after,
                                   op.getGroups())};
  addParameterGrads(grads, op, v, v.cotangent(), v.input());
  return grads;
}

Grads filterVjp(FilterOp op, const Vjp &v) {
  Sliding sliding(op);
  Expr x = v.input(), g = v.cotangent();
  return {v.wanted[0] ? unfilter(sliding, g, v.input(1), innerSizes(x))
                      : Expr(),
          weightGradient(sliding, x, g)};
}

Grads filterGradientVjp(FilterGradientOp op, const Vjp &v) {
  Sliding sliding(op);
  Expr x = v.input(), weight = v.cotangent();
  return {unfilter(sliding, v.input(1), weight, innerSizes(x)),
          filter(sliding, x, weight)};
}

/// The first maximum of a window takes its gradient.
Grads maxPoolVjp(MaxPoolOp op, const Vjp &v) {
  Sliding sliding(op);
  Expr x = v.input();
  SmallVector<int64_t> axes = sliding.tapAxes(x);
  Expr taps = sliding.windows(x, lowestValue(x.dtype()));
  Expr wins = isEqual(taps, expandDims(v.result(), axes)) | isNan(taps);

  Sizes kernel(2 * sliding.rank(), v.builder().getIndexAttr(1));
  int64_t count = 1;
  for (auto [size, length] : llvm::zip(kernel, sliding.kernel)) {
    size = v.builder().getIndexAttr(length);
    count *= length;
  }
  Expr tap = castTo(positions(v.builder(), kernel),
                    count <= INT32_MAX ? DType::Int32 : DType::Int64);
  Expr first = apply<MinOp>(where(wins, tap, count), axes, true);
  Expr spread = where(isEqual(tap, first), expandDims(v.cotangent(), axes), 0);
  return {sliding.overlapAdd(spread, sliding.slidSizes(x))};
}

/// Whether `parameter` broadcasts along all the normalized axes.
bool isConstantAlong(Expr parameter, NormalizeOp op) {
  int64_t leading = op.getInput().getType().getRank() - parameter.rank();
  return llvm::all_of(op.getAxes(), [&](int64_t axis) {
    return axis < leading || parameter.type().getDimSize(axis - leading) == 1;
  });
}

Grads normalizeVjp(NormalizeOp op, const Vjp &v) {
  Expr x = widened(v.input()), count = countAlong(x, op.getAxes());
  Expr deviation = x - v.results[1];
  Expr factor = 1 / sqrt(v.results[2] + op.getEpsilon().convertToDouble());

  // The gradient is `direct + slope * deviation + offset`.
  Expr direct = x.constant(0), slope = direct, offset = direct;
  Grads grads(3);
  if (v.cotangent()) {
    Expr g = widened(v.cotangent()), gamma = widened(v.input(1));
    Expr standard = deviation * factor, total, correlation;
    if (isConstantAlong(gamma, op) && isConstantAlong(v.input(2), op)) {
      // As in batch norm. The same two sums then serve all three gradients.
      grads = {Expr(), sumKeeping(g * standard, op.getAxes()),
               sumKeeping(g, op.getAxes())};
      correlation = grads[1] * gamma;
      total = grads[2] * gamma;
    } else {
      grads = {Expr(), g * standard, g};
      correlation = sumKeeping(g * gamma * standard, op.getAxes());
      total = sumKeeping(g * gamma, op.getAxes());
    }
    direct = g * gamma * factor;
    slope = correlation * -(factor * factor);
    offset = total * -factor;
  }
  if (Expr ofMean = v.cotangents[1])
    offset = offset + ofMean;
  if (Expr ofVariance = v.cotangents[2])
    slope = slope + 2 * ofVariance;
  grads[0] = direct + slope / count * deviation + offset / count;
  return grads;
}

} // namespace

void defineLayerVjps(MLIRContext &c) {
  defVjp<WindowsOp>(c, [](WindowsOp op, const Vjp &v) {
    Sliding sliding(op);
    return Grads{
        sliding.overlapAdd(v.cotangent(), sliding.slidSizes(v.input()))};
  });
  defVjp<OverlapAddOp>(c, [](OverlapAddOp op, const Vjp &v) {
    return Grads{Sliding(op).windows(v.cotangent())};
  });
  defVjp<ConvolutionOp>(
      c, [](ConvolutionOp op, const Vjp &v) { return convolutionVjp(op, v); });
  defVjp<DeconvolutionOp>(c, [](DeconvolutionOp op, const Vjp &v) {
    return deconvolutionVjp(op, v);
  });
  defVjp<FilterOp>(c,
                   [](FilterOp op, const Vjp &v) { return filterVjp(op, v); });
  defVjp<FilterGradientOp>(c, [](FilterGradientOp op, const Vjp &v) {
    return filterGradientVjp(op, v);
  });
  defVjp<MaxPoolOp>(
      c, [](MaxPoolOp op, const Vjp &v) { return maxPoolVjp(op, v); });
  defVjp<NormalizeOp>(
      c, [](NormalizeOp op, const Vjp &v) { return normalizeVjp(op, v); });
}

} // namespace mlarr
