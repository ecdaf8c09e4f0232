#pragma once

#include "lowering/gpu/products/Multiplication.h"

namespace mlarr::device {

/// Cuts long sums into slices, where a product has too few results to fill a
/// GPU. Slices are added in a fixed order, so results repeat exactly.
class Slices {
public:
  /// Takes about `wanted` slices, or one. They start at multiples of `step`.
  Slices(Emitter &e, const Multiplication &product, Val wanted, int64_t step);

  Val begin(Val slice) const { return slice * length; }
  Val end(Val slice) const { return min((slice + 1) * length, product.k); }

  /// Calls `write` with the buffer that takes a slice's sums, and their start.
  void withDestination(Val slice,
                       llvm::function_ref<void(Val, Val)> write) const;
  /// On the host, after the launch.
  void merge() const;

  Val count;

private:
  Emitter &e;
  const Multiplication &product;
  Val length, partials;
};

} // namespace mlarr::device
