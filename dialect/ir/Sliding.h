// Sliding windows as expressions, for derivatives and decompositions.
#pragma once

#include "dialect/ir/Expr.h"

namespace mlarr {

/// How an op's windows slide along the last axes; LayerOps.td says more.
struct Sliding {
  Sliding() = default;
  template <typename Op>
  explicit Sliding(Op op)
      : kernel(op.getKernel()), strides(op.getStrides()),
        dilations(op.getDilations()) {
    if constexpr (requires { op.getPadBefore(); }) {
      before = op.getPadBefore();
      after = op.getPadAfter();
    }
  }

  int64_t rank() const { return kernel.size(); }
  /// From the first tap to the last, both included.
  int64_t span(int64_t axis) const {
    return (kernel[axis] - 1) * dilations[axis] + 1;
  }
  /// The sizes of the axes of `x` that windows slide along.
  Sizes slidSizes(Expr x) const;
  /// Where the taps are among the axes of the windows of `x`.
  llvm::SmallVector<int64_t> tapAxes(Expr x) const;

  /// The windows of `x`, after padding it with `fill`.
  Expr windows(Expr x, double fill = 0) const;
  /// The adjoint of `windows`, for an `x` with these `slidSizes`.
  Expr overlapAdd(Expr taps, llvm::ArrayRef<Size> sizes) const;

  llvm::ArrayRef<int64_t> kernel, strides, dilations;
  /// Empty for an op without padding.
  llvm::ArrayRef<int64_t> before, after;
};

/// The window that covers `x`.
StridedWindow wholeOf(Expr x);

/// The value that loses to every other in `max`.
double lowestValue(DType dtype);

} // namespace mlarr
