// Convolutions with channels last as expressions; FilterOps.td has the shapes.
#pragma once

#include "dialect/ir/Sliding.h"

namespace mlarr {

/// Also slides over the channels after the other axes, in windows of one tap.
struct ChannelsLast : Sliding {
  explicit ChannelsLast(const Sliding &spatial);
  ChannelsLast(const ChannelsLast &) = delete;

private:
  std::array<llvm::SmallVector<int64_t>, 5> lists;
};

/// Whether `filter` and its adjoint can slide this way.
bool suitsFilters(const Sliding &sliding);

/// The sizes between the batch and the channels.
Sizes innerSizes(Expr x);

Expr filter(const Sliding &sliding, Expr x, Expr weight);
Expr panelsOf(Expr weight);
Expr packedFilter(const Sliding &sliding, Expr x, Expr panels, Size filters);
/// The adjoint of `filter` in its input, which has these `innerSizes`.
Expr unfilter(const Sliding &sliding, Expr filtered, Expr weight,
              llvm::ArrayRef<Size> sizes);
/// The adjoint of `filter` in its weight.
Expr weightGradient(const Sliding &sliding, Expr x, Expr filtered);

} // namespace mlarr
