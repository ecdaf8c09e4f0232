#include "dialect/ir/Sliding.h"

#include <cmath>

using namespace mlir;

namespace mlarr {
namespace {

/// The shape of a padded tensor, and where the original lies in it.
struct Padding {
  Padding(ImplicitLocOpBuilder &builder, const Sliding &sliding,
          const Sizes &original)
      : shape(original),
        inside{Sizes(shape.size(), builder.getIndexAttr(0)), original,
               SmallVector<int64_t>(shape.size(), 1)} {
    size_t axis = shape.size() - sliding.rank();
    for (auto [before, after] : llvm::zip(sliding.before, sliding.after)) {
      shape[axis] =
          addSizes(builder, shape[axis], builder.getIndexAttr(before + after));
      inside.offsets[axis++] = builder.getIndexAttr(before);
      isEmpty &= before + after == 0;
    }
  }

  Sizes shape;
  StridedWindow inside;
  bool isEmpty = true;
};

} // namespace

Sizes Sliding::slidSizes(Expr x) const {
  Sizes shape = x.shape();
  return Sizes(ArrayRef(shape).take_back(rank()));
}

SmallVector<int64_t> Sliding::tapAxes(Expr x) const {
  return llvm::to_vector(llvm::seq(x.rank() - rank(), x.rank()));
}

Expr Sliding::windows(Expr x, double fill) const {
  Padding padding(x.builder(), *this, x.shape());
  if (!padding.isEmpty)
    x = update(broadcastTo(x.constant(fill), padding.shape), x, padding.inside);
  return apply<WindowsOp>(x, kernel, strides, dilations);
}

Expr Sliding::overlapAdd(Expr taps, ArrayRef<Size> sizes) const {
  Sizes shape = taps.shape();
  shape.pop_back_n(2 * rank());
  llvm::append_range(shape, sizes);
  Padding padding(taps.builder(), *this, shape);
  auto [statics, dynamics] =
      splitSizes(ArrayRef(padding.shape).take_back(rank()));
  Expr sums =
      apply<OverlapAddOp>(taps, dynamics, statics, kernel, strides, dilations);
  return padding.isEmpty ? sums : slice(sums, padding.inside);
}

StridedWindow wholeOf(Expr x) {
  return {Sizes(x.rank(), x.builder().getIndexAttr(0)), x.shape(),
          SmallVector<int64_t>(x.rank(), 1)};
}

double lowestValue(DType dtype) {
  if (isFloat(dtype))
    return -INFINITY;
  return isSigned(dtype) ? llvm::minIntN(8 * itemSize(dtype)) : 0;
}

} // namespace mlarr
