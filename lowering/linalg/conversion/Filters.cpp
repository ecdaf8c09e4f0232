// Filters become calls on buffers, which the back end tiles for its target.

#include "lowering/linalg/conversion/Loops.h"

using namespace mlir;

namespace mlarr::conversion {
namespace {

/// `windows` counts those along each axis of the input.
template <typename Op>
Tensor callFilter(Converter &c, Op op, ArrayRef<Val> windows, Val filters,
                  ArrayRef<Val> resultSizes) {
  Tensor input = c[op.getInput()];
  Vals sizes = {input.sizes.front(), input.sizes.back(), filters};
  for (auto [axis, count] : llvm::enumerate(windows))
    sizes.append({input.sizes[axis + 1], count});
  Value image = flatBuffer(c, input);
  Value factor = flatBuffer(c, c[op->getOperand(1)]);
  Value result = newBuffer(c, input.dtype, resultSizes);
  c.e.create<FilterCallOp>(image, factor, result, Emitter::unwrap(sizes),
                           std::is_same_v<Op, FilterGradientOp>, op.getKernel(),
                           op.getStrides(), op.getDilations(),
                           op.getPadBefore(), op.getPadAfter());
  return asTensor(c, result, input.dtype, resultSizes);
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
