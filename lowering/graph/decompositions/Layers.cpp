// Convolutions, pooling and normalization. Floats of 16 bits compute in `f32`.
#include "dialect/ir/Filters.h"
#include "lowering/graph/decompositions/Decompositions.h"

using namespace mlir;

namespace mlarr {
namespace {

/// Views the axes from `first` on as one matrix for each group. The rows end
/// before `columns`.
Expr inGroups(Expr x, int64_t first, int64_t columns, int64_t groups) {
  ImplicitLocOpBuilder &builder = x.builder();
  Sizes shape = x.shape();
  Size height =
      productOf(builder, ArrayRef(shape).slice(first, columns - first));
  Size width = productOf(builder, ArrayRef(shape).drop_front(columns));
  shape.truncate(first);
  shape.append({builder.getIndexAttr(groups),
                divideSize(builder, height, groups), width});
  return reshape(x, shape);
}

/// Adds `count` axes of size 1 at the end.
Expr withUnitAxes(Expr x, int64_t count) {
  return expandDims(x, llvm::to_vector(llvm::seq(x.rank(), x.rank() + count)));
}

template <typename Op>
Exprs withBias(Op op, const Exprs &in, Expr result) {
  if (!op.getBias())
    return {result};
  return {result + withUnitAxes(widened(in[2]), result.rank() - 2)};
}

/// Each filter reads one channel. That is too little for a matrix product to
/// pay for storing the windows, which a sum reads in place.
Expr filterChannels(const Sliding &sliding, Expr x, Expr weight,
                    int64_t groups) {
  ImplicitLocOpBuilder &builder = x.builder();
  // A reshape of the windows, with dynamic sizes, would keep them from fusing.
  Sizes planes = {x.size(0), builder.getIndexAttr(groups),
                  builder.getIndexAttr(1)};
  planes.append(sliding.slidSizes(x));
  x = reshape(x, planes);

  Sizes filters = weight.shape();
  filters[1] = divideSize(builder, filters[0], groups);
  filters[0] = builder.getIndexAttr(groups);
  weight = withUnitAxes(reshape(weight, filters), sliding.rank());
  return apply<SumOp>(sliding.windows(x) * weight, sliding.tapAxes(x), false);
}

Exprs convolution(ConvolutionOp op, const Exprs &in) {
  Sliding sliding(op);
  int64_t groups = op.getGroups();
  Expr x = widened(in[0]), weight = widened(in[1]);
  auto finish = [&](Expr result, const Sizes &counts) {
    Sizes shape = {x.size(0), weight.size(0)};
    shape.append(counts);
    return withBias(op, in, reshape(result, shape));
  };
  if (groups > 1 && weight.type().getDimSize(1) == 1) {
    Expr sums = filterChannels(sliding, x, weight, groups);
    return finish(sums, sliding.slidSizes(sums));
  }
  Expr taps = sliding.windows(x);
  return finish(matmul(inGroups(weight, 0, 1, groups),
                       inGroups(taps, 1, weight.rank(), groups)),
                sliding.slidSizes(taps));
}

Exprs deconvolution(DeconvolutionOp op, const Exprs &in) {
  Sliding sliding(op);
  int64_t groups = op.getGroups();
  Expr x = widened(in[0]), weight = widened(in[1]);
  Expr taps = matmul(swapLastAxes(inGroups(weight, 0, 1, groups)),
                     inGroups(x, 1, 2, groups));
  Sizes shape = {x.size(0), multiplySizes(x.builder(), weight.size(1),
                                          x.builder().getIndexAttr(groups))};
  for (int64_t length : sliding.kernel)
    shape.push_back(x.builder().getIndexAttr(length));
  shape.append(sliding.slidSizes(x));
  Sizes sizes = mixedSizes(op.getStaticSizes(), op.getSizes(), op.getContext());
  return withBias(op, in, sliding.overlapAdd(reshape(taps, shape), sizes));
}

Exprs packFilter(FilterOp op, const Exprs &in) {
  return {
      packedFilter(Sliding(op), in[0], panelsOf(in[1]), in[1].shape().back())};
}

Exprs maxPool(MaxPoolOp op, const Exprs &in) {
  Sliding sliding(op);
  Expr taps = sliding.windows(in[0], lowestValue(in[0].dtype()));
  return {apply<MaxOp>(taps, sliding.tapAxes(in[0]), false)};
}

Exprs sumPool(SumPoolOp op, const Exprs &in) {
  Sliding sliding(op);
  return {apply<SumOp>(sliding.windows(in[0]), sliding.tapAxes(in[0]), false)};
}

/// The variance takes a second pass, so a large mean costs it no digits.
Exprs normalize(NormalizeOp op, const Exprs &in) {
  Expr x = widened(in[0]), mean = apply<MeanOp>(x, op.getAxes(), true);
  Expr deviation = x - mean;
  Expr variance = apply<MeanOp>(deviation * deviation, op.getAxes(), true);
  Expr factor = 1 / sqrt(variance + op.getEpsilon().convertToDouble());
  Expr scaled = deviation * factor * widened(in[1]);
  return {scaled + widened(in[2]), mean, variance};
}

} // namespace

void addLayerDecompositions(Decompositions &table) {
  table.add(convolution);
  table.add(deconvolution);
  table.add(packFilter);
  table.add(maxPool);
  table.add(sumPool);
  table.add(normalize);
}

} // namespace mlarr
