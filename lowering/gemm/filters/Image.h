// The windows of a filter's input, as offsets into one buffer.
#pragma once

#include "lowering/gemm/filters/Filters.h"

namespace mlarr {

/// The input with its padding, so that every window lies inside.
struct Image {
  Val buffer, batchStride;
  struct Axis {
    Val windows, taps, windowStep, tapStep;
  };
  std::array<Axis, 3> axes;
  Val channels;

  Val taps() const { return axes[0].taps * axes[1].taps * axes[2].taps; }
  /// Where a tap lies within its window.
  Val offsetOf(Val tap) const;

  llvm::SmallVector<Val *> argumentsWith(llvm::ArrayRef<Val *> others) {
    llvm::SmallVector<Val *> arguments = {&buffer, &batchStride, &channels};
    for (Axis &axis : axes)
      arguments.append(
          {&axis.windows, &axis.taps, &axis.windowStep, &axis.tapStep});
    arguments.append(others.begin(), others.end());
    return arguments;
  }
};

/// Copies the input if `f.isPadded`. A vector of `kPanelWidth` may be read
/// from any element of the copy.
Image paddedImage(GemmEmitter &e, const Filtering &f);

/// Lists where the windows of these pixels start.
void listPixels(GemmEmitter &e, const Image &image, Val table, Val at,
                Part pixels);

} // namespace mlarr
