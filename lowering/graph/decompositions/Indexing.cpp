// Reduces every index dtype and mode to `i64` indices that back ends clip.
#include "dialect/rules/Error.h"
#include "lowering/graph/decompositions/Decompositions.h"

#include <limits>

using namespace mlir;

namespace mlarr {
namespace {

using Limits = std::numeric_limits<int64_t>;

Expr exactly(ImplicitLocOpBuilder &builder, int64_t number) {
  return fromSize(builder, builder.getIndexAttr(number));
}

/// An index too large for `i64` must stay too large, and not turn negative.
Expr saturated(Expr index) {
  if (index.dtype() == DType::UInt64)
    index = minimum(
        index, castTo(exactly(index.builder(), Limits::max()), DType::UInt64));
  return castTo(index, DType::Int64);
}

Expr wrapped(Expr index, Expr size) {
  DType dtype = index.dtype() == DType::UInt64 ? DType::UInt64 : DType::Int64;
  index = castTo(index, dtype);
  return castTo(apply<ModOp>(index, castTo(size, dtype)), DType::Int64);
}

/// Reports the largest index that is out of bounds.
void checkBounds(Expr index, Expr size) {
  if (llvm::is_contained(index.type().getShape(), 0))
    return;
  ImplicitLocOpBuilder &builder = index.builder();
  auto allAxes = [](Expr x) { return llvm::to_vector(llvm::seq(x.rank())); };
  Expr below = index < -size;
  Expr outside = below | (index >= size);
  Expr none = exactly(builder, Limits::min());
  Expr offenders = where(outside, index, none);
  // There may be no indices, and `max` needs an element.
  if (!index.type().hasStaticShape()) {
    Size count = productOf(builder, index.shape());
    offenders =
        concatenate({reshape(offenders, count), expandDims(none, 0)}, 0);
  }
  Expr offender = apply<MaxOp>(offenders, allAxes(offenders), false);
  Expr fits = ~apply<SumOp>(outside, allAxes(outside), false);
  builder.create<CheckOp>(fits, asValues({offender, size}),
                          static_cast<uint32_t>(ErrorKind::Index),
                          "index {} is out of bounds for axis with size {}");
}

Expr forClipping(Expr index, Expr input, int64_t axis, StringRef mode) {
  if (mode == "clip")
    return saturated(index);
  Expr size = fromSize(input.builder(), input.size(axis));
  if (mode == "wrap")
    return wrapped(index, size);
  index = saturated(index);
  checkBounds(index, size);
  Expr fromEnd = index + size;
  return where(index < 0, fromEnd, index);
}

template <typename Op>
Exprs indicesForClipping(Op op, Expr input) {
  Exprs indices = asExprs(input.builder(), op.getIndices());
  for (auto [offset, index] : llvm::enumerate(indices))
    index = forClipping(index, input, op.getAxis() + offset, op.getMode());
  return indices;
}

Exprs clippedGather(GatherOp op, const Exprs &in) {
  if (hasPrimitiveIndices(op))
    return {};
  return {gather(in[0], indicesForClipping(op, in[0]), op.getAxis())};
}

Exprs clippedScatter(ScatterOp op, const Exprs &in) {
  if (hasPrimitiveIndices(op))
    return {};
  return {scatter(in[0], in[1], indicesForClipping(op, in[0]), op.getAxis(),
                  op.getAccumulate())};
}

Exprs pick(PickOp op, const Exprs &in) {
  Expr input = in[0], index = in[1];
  Sizes shape = index.shape();
  Exprs indices;
  for (int64_t axis = 0; axis < index.rank(); ++axis)
    indices.push_back(iota(input.builder(), shape, axis));
  indices.insert(indices.begin() + op.getAxis(),
                 forClipping(index, input, op.getAxis(), op.getMode()));
  return {gather(input, indices, 0)};
}

} // namespace

void addIndexingDecompositions(Decompositions &table) {
  table.add(clippedGather);
  table.add(clippedScatter);
  table.add(pick);
}

} // namespace mlarr
