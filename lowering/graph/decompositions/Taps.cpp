// Reductions of sliding windows, in forms that run faster.
#include "dialect/ir/Sliding.h"
#include "lowering/graph/decompositions/Decompositions.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;

namespace mlarr {
namespace {

constexpr int64_t kMaxWrittenTaps = 9;

/// The windows that `value` is computed from by a few elementwise ops.
WindowsOp windowsBehind(Value value, int depth = 4) {
  Operation *op = value.getDefiningOp();
  if (!op || !op->hasTrait<Broadcasting>())
    return dyn_cast_if_present<WindowsOp>(op);
  for (Value operand : op->getOperands())
    if (WindowsOp found = depth ? windowsBehind(operand, depth - 1) : nullptr)
      return found;
  return nullptr;
}

/// A few taps are quicker as the terms of one elementwise op.
template <typename Op, typename Combine>
Exprs writeOutTaps(Op op, const Exprs &in) {
  Expr x = in[0];
  WindowsOp windows = windowsBehind(x);
  if (!windows || windows.getType().getRank() != x.rank())
    return {};
  Sliding sliding(windows);
  SmallVector<int64_t> axes =
      sliding.tapAxes({x.builder(), windows.getInput()});
  int64_t count = computeProduct(sliding.kernel);
  // Vectors run along the last axis, so it must not skip elements.
  if (op.getAxes() != Axes(axes) || sliding.strides.back() != 1 ||
      count > kMaxWrittenTaps ||
      x.type().getShape().slice(axes[0], axes.size()) != sliding.kernel)
    return {};

  x = widened(x);
  StridedWindow window = wholeOf(x);
  Expr total;
  for (int64_t tap = 0; tap < count; ++tap) {
    for (auto [axis, place] : llvm::zip_equal(
             axes, delinearize(tap, computeStrides(sliding.kernel)))) {
      window.offsets[axis] = x.builder().getIndexAttr(place);
      window.sizes[axis] = x.builder().getIndexAttr(1);
    }
    Expr term = slice(x, window);
    total = total ? apply<Combine>(total, term) : term;
  }
  Sizes shape = total.shape();
  if (!op.getKeepdims())
    shape.erase(&shape[axes.front()], &shape[axes.back()] + 1);
  return {reshape(total, shape)};
}

/// With the channels last, a sum for each tap would read the whole batch for
/// each. One image stays in the cache.
Exprs sumImageByImage(SumOp op, const Exprs &in) {
  WindowsOp windows = windowsBehind(in[0]);
  Axes axes = op.getAxes();
  if (!windows || windows.getKernel().back() != 1 ||
      windows.getType().getRank() != in[0].rank() ||
      std::ssize(windows.getKernel()) * 2 + 1 != in[0].rank() ||
      axes.size() < 2 || axes[0] != 0 ||
      axes[1] <= std::ssize(windows.getKernel()))
    return {};
  Expr images =
      apply<SumOp>(widened(in[0]), axes.drop_front(), op.getKeepdims());
  return {apply<SumOp>(images, axes.take_front(), op.getKeepdims())};
}

Exprs sumWindows(SumOp op, const Exprs &in) {
  Exprs written = writeOutTaps<SumOp, AddOp>(op, in);
  return written.empty() ? sumImageByImage(op, in) : written;
}

} // namespace

void addTapDecompositions(Decompositions &table) {
  table.add(sumWindows);
  table.add(writeOutTaps<MaxOp, MaximumOp>);
  table.add(writeOutTaps<MinOp, MinimumOp>);
}

} // namespace mlarr
