// Filters become calls on buffers, which the back end tiles for its target.
// For a GPU they become launches at once.

#include "lowering/gpu/products/Multiplication.h"
#include "lowering/gpu/products/Narrowing.h"
#include "lowering/gpu/threads/Device.h"
#include "lowering/graph/Integers.h"
#include "lowering/linalg/conversion/Loops.h"

using namespace mlir;

namespace mlarr::conversion {
namespace {

/// What `operand` is a cast of, if that has one of `dtypes`.
std::optional<Tensor> integerSource(Converter &c, Value operand,
                                    ArrayRef<DType> dtypes) {
  auto cast = operand.getDefiningOp<CastOp>();
  if (cast && cast.getDtype().isF32() &&
      llvm::is_contained(dtypes, c[cast.getInput()].dtype))
    return c[cast.getInput()];
  return std::nullopt;
}

/// The integers behind both operands, or else the operands.
std::pair<Tensor, Tensor> factorsOf(Converter &c, PackedFilterOp op) {
  auto input = integerSource(c, op.getInput(), kIntegerInputs);
  auto panels = integerSource(c, op.getPanels(), kIntegerWeights);
  if (input && panels)
    return {c.cast(*input, DType::Int16), *panels};
  return {c[op.getInput()], c[op.getPanels()]};
}

std::pair<Tensor, Tensor> factorsOf(Converter &c, FilterGradientOp op) {
  return {c[op.getInput()], c[op.getCotangent()]};
}

std::pair<Tensor, Tensor> factorsOnGpu(Converter &c, Value a, Value b) {
  DType dtype = device::tensorCoreDType(c, a, b).value_or(c[a].dtype);
  return {c.cast(c[a], dtype), c.cast(c[b], dtype)};
}

/// `windows` counts those along each axis of the input.
template <typename Op>
Tensor callFilter(Converter &c, Op op, ArrayRef<Val> windows, Val filters,
                  ArrayRef<Val> resultSizes) {
  constexpr bool isGradient = std::is_same_v<Op, FilterGradientOp>;
  bool isOnGpu = device::isForGpu(c.e.builder);
  auto [input, second] = isOnGpu
                             ? factorsOnGpu(c, op.getInput(), op->getOperand(1))
                             : factorsOf(c, op);
  DType dtype = c[op.getInput()].dtype;
  Vals sizes = {input.sizes.front(), input.sizes.back(), filters};
  for (auto [axis, count] : llvm::enumerate(windows))
    sizes.append({input.sizes[axis + 1], count});
  Value image = flatBuffer(c, input);
  Value factor = flatBuffer(c, second);
  Value result = newBuffer(c, dtype, resultSizes);
  if (isOnGpu)
    device::launchTiles(c.e,
                        device::readFilter(c.e, {image, factor, result, sizes,
                                                 isGradient, Sliding(op)}));
  else
    c.e.create<FilterCallOp>(image, factor, result, Emitter::unwrap(sizes),
                             isGradient, op.getKernel(), op.getStrides(),
                             op.getDilations(), op.getPadBefore(),
                             op.getPadAfter());
  return asTensor(c, result, dtype, resultSizes);
}

} // namespace

Tensor convert(Converter &c, PackedFilterOp op) {
  Vals sizes = c[op.getInput()].sizes;
  sizes.back() = c.sizes(op.getStaticFilters(), op.getFilters())[0];
  for (auto [axis, taps] : llvm::enumerate(op.getKernel())) {
    int64_t span = (taps - 1) * op.getDilations()[axis] + 1;
    int64_t padding = op.getPadBefore()[axis] + op.getPadAfter()[axis];
    Val &size = sizes[axis + 1];
    size = (size + (padding - span)) / op.getStrides()[axis] + 1;
  }
  return callFilter(c, op, ArrayRef(sizes).drop_front().drop_back(),
                    sizes.back(), sizes);
}

Tensor convert(Converter &c, FilterGradientOp op) {
  Vals filtered = c[op.getCotangent()].sizes;
  Vals sizes = c.sizes(op.getKernel(), {});
  sizes.insert(sizes.begin(), c[op.getInput()].sizes.back());
  sizes.push_back(filtered.back());
  return callFilter(c, op, ArrayRef(filtered).drop_front().drop_back(),
                    filtered.back(), sizes);
}

} // namespace mlarr::conversion
