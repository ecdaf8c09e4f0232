#include "lowering/graph/Cotangents.h"

#include <map>

using namespace mlir;

namespace mlarr {
namespace {

UpdateOp writeIntoZeros(Expr grad) {
  auto write = grad.value().getDefiningOp<UpdateOp>();
  return write && uniformValue(write.getInput()) == 0 ? write : nullptr;
}

/// The gradient of a read is a write into zeros. Writing into the total instead
/// keeps many small reads of one tensor from each costing its whole size.
Expr addGradients(Expr total, Expr grad) {
  ImplicitLocOpBuilder &builder = total.builder();
  if (UpdateOp write = writeIntoZeros(grad)) {
    StridedWindow window = windowOf(write);
    Expr sum = slice(total, window) + Expr(builder, write.getValues());
    return update(total, sum, window);
  }
  if (auto write = grad.value().getDefiningOp<ScatterOp>();
      write && write.getAccumulate() && uniformValue(write.getInput()) == 0)
    return scatter(total, {builder, write.getValues()},
                   asExprs(builder, write.getIndices()), write.getAxis(),
                   /*accumulate=*/true, write.getMode());
  return total + grad;
}

/// The sum of `terms` as one concatenation, if they are the gradients of slices
/// that split a tensor of static shape. Else null.
Expr joinSlices(ArrayRef<Expr> terms) {
  RankedTensorType whole = terms.front().type();
  if (terms.size() < 2 || !whole.hasStaticShape() || whole.getEncoding())
    return {};
  std::optional<int64_t> axis;
  std::map<int64_t, Expr> byOffset;
  for (Expr term : terms) {
    UpdateOp write = writeIntoZeros(term);
    if (!write || !write.getOffsets().empty() ||
        llvm::any_of(windowOf(write).strides, [](int64_t s) { return s != 1; }))
      return {};
    Expr part(term.builder(), write.getValues());
    ArrayRef<int64_t> sizes = write.getStaticSizes();
    if (!part.type().hasStaticShape() || part.type().getShape() != sizes)
      return {};
    for (auto [number, size] : llvm::enumerate(sizes))
      if (size != whole.getDimSize(number) &&
          std::exchange(axis, number).value_or(number) != int64_t(number))
        return {};
    if (!axis ||
        !byOffset.emplace(write.getStaticOffsets()[*axis], part).second)
      return {};
  }

  Exprs parts;
  int64_t end = 0;
  for (auto [offset, part] : byOffset) {
    if (offset != end)
      return {};
    end += part.type().getDimSize(*axis);
    parts.push_back(part);
  }
  return end == whole.getDimSize(*axis) ? concatenate(parts, *axis) : Expr();
}

} // namespace

void Cotangents::add(Value primal, Expr grad) {
  Sum &sum = sums[primal];
  sum.total = sum.total ? addGradients(sum.total, grad) : grad;
  sum.terms.push_back(grad);
}

Expr Cotangents::of(Value primal) const {
  auto found = sums.find(primal);
  if (found == sums.end())
    return {};
  Expr joined = joinSlices(found->second.terms);
  return joined ? joined : found->second.total;
}

} // namespace mlarr
