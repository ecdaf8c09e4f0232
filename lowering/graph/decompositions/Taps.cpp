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

ArrayRef<int64_t> kernelAlong(Expr x, Axes axes) {
  return x.type().getShape().slice(axes[0], axes.size());
}

/// The axes of taps in `x`, if it is computed from windows.
SmallVector<int64_t> tapAxesOf(Expr x) {
  WindowsOp windows = windowsBehind(x);
  if (!windows || windows.getType().getRank() != x.rank())
    return {};
  Sliding sliding(windows);
  SmallVector<int64_t> axes =
      sliding.tapAxes({x.builder(), windows.getInput()});
  // Vectors run along the last axis, so it must not skip elements.
  if (sliding.strides.back() != 1 || kernelAlong(x, axes) != sliding.kernel)
    return {};
  return axes;
}

bool hasFewTaps(Expr x, Axes axes) {
  return computeProduct(kernelAlong(x, axes)) <= kMaxWrittenTaps;
}

/// A slice of `x` for each place along `axes`.
Exprs sliceTaps(Expr x, Axes axes) {
  ArrayRef<int64_t> kernel = kernelAlong(x, axes);
  StridedWindow window = wholeOf(x);
  Exprs taps;
  for (int64_t tap = 0; tap < computeProduct(kernel); ++tap) {
    for (auto [axis, place] :
         llvm::zip_equal(axes, delinearize(tap, computeStrides(kernel)))) {
      window.offsets[axis] = x.builder().getIndexAttr(place);
      window.sizes[axis] = x.builder().getIndexAttr(1);
    }
    taps.push_back(slice(x, window));
  }
  return taps;
}

/// A few taps are quicker as the terms of one elementwise op. Of more, those
/// along the last axes are.
template <typename Op, typename Combine>
Exprs writeOutTaps(Op op, const Exprs &in) {
  SmallVector<int64_t> axes = tapAxesOf(in[0]);
  if (axes.empty() || op.getAxes() != Axes(axes))
    return {};
  Axes written = axes;
  while (!written.empty() && !hasFewTaps(in[0], written))
    written = written.drop_front();
  bool leavesTaps = written.size() < axes.size();
  if (written.empty() ||
      (leavesTaps && computeProduct(kernelAlong(in[0], written)) == 1))
    return {};

  Expr total;
  for (Expr term : sliceTaps(widened(in[0]), written))
    total = total ? apply<Combine>(total, term) : term;
  if (leavesTaps)
    return {apply<Op>(total, axes, op.getKeepdims())};
  Sizes shape = total.shape();
  if (!op.getKeepdims())
    shape.erase(&shape[axes.front()], &shape[axes.back()] + 1);
  return {reshape(total, shape)};
}

/// A depthwise filter's cotangent, before it was repeated for each tap, and
/// what it is multiplied by.
struct TapProduct {
  Expr cotangent, factor;
};

/// Recognizes (batch, taps..., windows...) with the channels last.
std::optional<TapProduct> tapProductOf(Expr x, Axes taps) {
  auto product = x.value().getDefiningOp<MultiplyOp>();
  if (!product || std::ssize(taps) * 2 + 1 != x.rank() ||
      kernelAlong(x, taps).back() != 1)
    return std::nullopt;
  auto repeated = product->getOperand(0).getDefiningOp<BroadcastToOp>();
  SmallVector<int64_t> once(x.type().getShape());
  for (int64_t axis : taps)
    once[axis] = 1;
  if (!repeated || repeated.getInput().getType().getShape() != ArrayRef(once))
    return std::nullopt;
  return TapProduct{{x.builder(), repeated.getInput()},
                    {x.builder(), product->getOperand(1)}};
}

/// The gradient of a depthwise weight. `mlarr-merge-sums` computes the sums of
/// all taps in one pass.
Exprs sumTapByTap(SumOp op, const Exprs &in) {
  SmallVector<int64_t> taps = tapAxesOf(in[0]);
  Axes axes = op.getAxes();
  if (taps.empty() || !hasFewTaps(in[0], taps))
    return {};
  auto pixels = llvm::to_vector(llvm::seq(taps.back() + 1, in[0].rank() - 1));
  pixels.insert(pixels.begin(), 0);
  std::optional<TapProduct> product = tapProductOf(in[0], taps);
  if (axes != Axes(pixels) || !product ||
      product->factor.type() != in[0].type())
    return {};

  // Only sums that read one tensor whole are merged, so it is not sliced.
  Exprs sums;
  for (Expr tap : sliceTaps(product->factor, taps))
    sums.push_back(apply<SumOp>(widened(tap * product->cotangent), axes, true));
  Sizes shape;
  for (int64_t axis = 0; axis < in[0].rank(); ++axis)
    if (!llvm::is_contained(axes, axis))
      shape.push_back(in[0].size(axis));
    else if (op.getKeepdims())
      shape.push_back(in[0].builder().getIndexAttr(1));
  return {reshape(concatenate(sums, 0), shape)};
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

/// The gradient of a depthwise input, where its taps are too many to gather and
/// would be stored. At a stride of 1 it is a filter with the taps reversed.
Exprs filterBackwards(OverlapAddOp op, const Exprs &in) {
  Sliding sliding(op);
  auto taps = llvm::to_vector(llvm::seq<int64_t>(1, sliding.rank() + 1));
  std::optional<TapProduct> product = tapProductOf(in[0], taps);
  if (!product || hasFewTaps(in[0], taps) ||
      llvm::any_of(sliding.strides, [](int64_t stride) { return stride != 1; }))
    return {};
  // A weight is (taps..., ones..., channels).
  Expr weight = product->factor;
  SmallVector<int64_t> expected(sliding.kernel), padding;
  expected.append(sliding.rank() - 1, 1);
  if (weight.rank() != in[0].rank() - 1 ||
      weight.type().getShape().drop_back() != ArrayRef(expected))
    return {};

  StridedWindow reversed = wholeOf(weight);
  for (auto [axis, length] : llvm::enumerate(sliding.kernel)) {
    reversed.offsets[axis] = weight.builder().getIndexAttr(length - 1);
    reversed.strides[axis] = -1;
    padding.push_back(sliding.span(axis) - 1);
  }
  sliding.before = sliding.after = padding;
  Sizes shape = product->cotangent.shape();
  shape.erase(&shape[taps.front()], &shape[taps.back()] + 1);
  Expr windows = sliding.windows(reshape(product->cotangent, shape));
  return {apply<SumOp>(windows * slice(weight, reversed), taps, false)};
}

Exprs sumWindows(SumOp op, const Exprs &in) {
  Exprs written = writeOutTaps<SumOp, AddOp>(op, in);
  if (written.empty())
    written = sumTapByTap(op, in);
  return written.empty() ? sumImageByImage(op, in) : written;
}

} // namespace

void addTapDecompositions(Decompositions &table) {
  table.add(sumWindows);
  table.add(filterBackwards);
  table.add(writeOutTaps<MaxOp, MaximumOp>);
  table.add(writeOutTaps<MinOp, MinimumOp>);
}

} // namespace mlarr
