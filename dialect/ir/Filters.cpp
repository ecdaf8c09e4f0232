#include "dialect/ir/Filters.h"

#include "dialect/rules/Rules.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace mlarr {
namespace {

/// `x` from `offset` on in an axis of `size` zeros.
Expr padAxis(Expr x, int64_t axis, int64_t offset, Size size) {
  StridedWindow inside = wholeOf(x);
  if (isEqualConstantIntOrValue(size, inside.sizes[axis]))
    return x;
  Sizes shape = x.shape();
  shape[axis] = size;
  inside.offsets[axis] = x.builder().getIndexAttr(offset);
  return update(broadcastTo(x.constant(0), shape), x, inside);
}

/// The adjoint of one axis of a filter is a filter with a stride of 1. Of the
/// places `q * stride + phase - shift` that it computes, each phase meets every
/// `stride`-th tap, and counts as more filters.
struct AdjointAxis {
  AdjointAxis(const Sliding &sliding, int64_t axis, int64_t shift)
      : shift(shift) {
    int64_t stride = sliding.strides[axis], span = sliding.span(axis);
    int64_t padding = sliding.before[axis] - shift;
    before = (span - 1 - padding) / stride;
    reach = (stride - 1 + padding) / stride;
    taps = (before + reach) / sliding.dilations[axis] + 1;
    firstTap = reach * stride - padding;
  }

  /// The shift that leaves the fewest taps.
  static AdjointAxis of(const Sliding &sliding, int64_t axis) {
    AdjointAxis plain(sliding, axis, 0);
    AdjointAxis shifted(sliding, axis,
                        sliding.before[axis] % sliding.strides[axis]);
    return shifted.taps < plain.taps ? shifted : plain;
  }

  int64_t shift, taps;
  /// A place `q` reads the windows from `q - before` to `q + reach`.
  int64_t before, reach;
  /// Where the kernel starts among `taps * stride` zeros.
  int64_t firstTap;
};

/// How many more places than windows there are, or may be if sizes are dynamic.
int64_t extraPlaces(const Sliding &sliding, int64_t axis, int64_t shift,
                    Size size, Size windows) {
  int64_t stride = sliding.strides[axis];
  std::optional<int64_t> known = getConstantIntValue(size);
  std::optional<int64_t> count = getConstantIntValue(windows);
  if (known && count)
    return llvm::divideCeilSigned(*known + shift, stride) - *count;
  int64_t beyondLast = sliding.span(axis) + stride - 1 - sliding.before[axis] -
                       sliding.after[axis];
  return llvm::divideCeilSigned(beyondLast + shift, stride) - 1;
}

/// (channels, kernel..., filters) as (filters, taps..., phases... * channels),
/// with the taps reversed.
Expr adjointWeight(const Sliding &sliding, ArrayRef<AdjointAxis> axes,
                   Expr weight) {
  ImplicitLocOpBuilder &builder = weight.builder();
  auto swapped = llvm::to_vector(llvm::seq(weight.rank()));
  std::swap(swapped.front(), swapped.back());
  weight = apply<TransposeOp>(weight, swapped);

  Size channels = weight.size(weight.rank() - 1), columns = channels;
  Sizes split = {weight.size(0)}, merged = split;
  SmallVector<int64_t> taps = {0}, phases;
  for (auto [number, axis] : llvm::enumerate(axes)) {
    Size stride = builder.getIndexAttr(sliding.strides[number]);
    Size count = builder.getIndexAttr(axis.taps);
    weight = padAxis(weight, number + 1, axis.firstTap,
                     multiplySizes(builder, count, stride));
    taps.push_back(split.size());
    phases.push_back(split.size() + 1);
    split.append({count, stride});
    columns = multiplySizes(builder, columns, stride);
    merged.push_back(count);
  }
  phases.push_back(split.size());
  split.push_back(channels);
  merged.push_back(columns);
  taps.append(phases);
  weight = reshape(apply<TransposeOp>(reshape(weight, split), taps), merged);

  StridedWindow reversed = wholeOf(weight);
  for (auto [number, axis] : llvm::enumerate(axes)) {
    reversed.offsets[number + 1] = builder.getIndexAttr(axis.taps - 1);
    reversed.strides[number + 1] = -1;
  }
  return slice(weight, reversed);
}

/// (batch, places..., phases... * channels) as (batch, places * phases...,
/// channels).
Expr interleavePhases(const Sliding &sliding, Expr x, Size channels) {
  ImplicitLocOpBuilder &builder = x.builder();
  Sizes split = x.shape(), merged = {x.size(0)};
  split.pop_back();
  SmallVector<int64_t> order = {0};
  for (int64_t axis = 0; axis < sliding.rank(); ++axis) {
    order.append({axis + 1, int64_t(split.size())});
    split.push_back(builder.getIndexAttr(sliding.strides[axis]));
    merged.push_back(multiplySizes(builder, split[axis + 1], split.back()));
  }
  order.push_back(split.size());
  split.push_back(channels);
  merged.push_back(channels);
  return reshape(apply<TransposeOp>(reshape(x, split), order), merged);
}

/// Whether the adjoint as a filter would mostly multiply zeros: those of the
/// phases that lack a tap, or the padding around a few large windows.
bool wastesWork(const Sliding &sliding, Expr filtered, ArrayRef<Size> sizes) {
  // Winograd's method makes up for more.
  constexpr double kMaxWaste = 4, kMaxStridedWaste = 1.5;
  constexpr int64_t kAssumedWindows = 16;
  double waste = 1, bound = kMaxWaste;
  for (int64_t axis = 0; axis < sliding.rank(); ++axis) {
    int64_t stride = sliding.strides[axis];
    waste *= double(AdjointAxis::of(sliding, axis).taps * stride) /
             sliding.kernel[axis];
    std::optional<int64_t> size = getConstantIntValue(sizes[axis]);
    std::optional<int64_t> windows =
        getConstantIntValue(filtered.size(axis + 1));
    if (!size || !windows) {
      windows = kAssumedWindows;
      size = (*windows - 1) * stride + sliding.span(axis) -
             sliding.before[axis] - sliding.after[axis];
    }
    waste *= double(*size) / (*windows * stride);
    if (stride > 1)
      bound = kMaxStridedWaste;
  }
  return waste > bound;
}

/// Multiplies each window with every tap, and adds the products to their
/// places.
Expr spreadWindows(Sliding sliding, Expr filtered, Expr weight,
                   ArrayRef<Size> sizes) {
  ImplicitLocOpBuilder &builder = weight.builder();
  int64_t rank = sliding.rank();
  auto channelsInside = llvm::to_vector(llvm::seq<int64_t>(1, rank + 1));
  channelsInside.insert(channelsInside.begin(), rank + 1);
  channelsInside.push_back(0);
  weight = apply<TransposeOp>(weight, channelsInside);
  Sizes shape = filtered.shape(), taps = weight.shape();
  Size filters = shape.pop_back_val();
  taps.erase(taps.begin());
  Expr products =
      matmul(reshape(filtered, {productOf(builder, shape), filters}),
             reshape(weight, {filters, productOf(builder, taps)}));

  // (batch, windows..., kernel..., 1, channels), with the kernel moved forward.
  shape.append(taps);
  shape.insert(shape.end() - 1, builder.getIndexAttr(1));
  auto order = llvm::to_vector(llvm::seq<int64_t>(shape.size()));
  std::rotate(order.begin() + 1, order.begin() + rank + 1, order.end() - 1);
  Sizes places(sizes);
  places.push_back(taps.back());
  return ChannelsLast(sliding).overlapAdd(
      apply<TransposeOp>(reshape(products, shape), order), places);
}

} // namespace

ChannelsLast::ChannelsLast(const Sliding &spatial) : Sliding(spatial) {
  for (auto [field, list] : llvm::zip_equal(
           std::array{&kernel, &strides, &dilations, &before, &after}, lists)) {
    llvm::append_range(list, *field);
    list.push_back(field == &before || field == &after ? 0 : 1);
    *field = list;
  }
}

bool suitsFilters(const Sliding &sliding) {
  return sliding.rank() <= 3 &&
         llvm::all_of(llvm::seq(sliding.rank()), [&](int64_t axis) {
           return (sliding.strides[axis] == 1 ||
                   sliding.dilations[axis] == 1) &&
                  sliding.before[axis] < sliding.span(axis) &&
                  sliding.after[axis] < sliding.span(axis);
         });
}

Sizes innerSizes(Expr x) {
  Sizes shape = x.shape();
  return Sizes(ArrayRef(shape).drop_front().drop_back());
}

Expr filter(const Sliding &s, Expr x, Expr weight) {
  return apply<FilterOp>(x, weight, s.kernel, s.strides, s.dilations, s.before,
                         s.after);
}

Expr panelsOf(Expr weight) {
  ImplicitLocOpBuilder &builder = weight.builder();
  Sizes shape = weight.shape();
  Size filters = shape.pop_back_val();
  Size last = builder.getIndexAttr(rules::kPanelWidth - 1);
  Sizes grid = {
      divideSize(builder, addSizes(builder, filters, last), rules::kPanelWidth),
      builder.getIndexAttr(rules::kPanelWidth)};
  int64_t axis = shape.size();
  shape.append(grid);
  bool fills =
      getConstantIntValue(filters).value_or(1) % rules::kPanelWidth == 0;
  Expr panels = fills ? reshape(weight, shape)
                      : gather(weight, positions(builder, grid), axis);
  auto order = llvm::to_vector(llvm::seq(axis + 2));
  std::rotate(order.begin(), order.end() - 2, order.end() - 1);
  return apply<TransposeOp>(panels, order);
}

Expr packedFilter(const Sliding &s, Expr x, Expr panels, Size filters) {
  auto [statics, dynamics] = splitSizes(filters);
  return apply<PackedFilterOp>(x, panels, dynamics, statics, s.kernel,
                               s.strides, s.dilations, s.before, s.after);
}

Expr unfilter(const Sliding &sliding, Expr filtered, Expr weight,
              ArrayRef<Size> sizes) {
  if (wastesWork(sliding, filtered, sizes))
    return spreadWindows(sliding, filtered, weight, sizes);
  SmallVector<AdjointAxis> axes;
  SmallVector<int64_t> kernel, before, after, ones(sliding.rank(), 1);
  // Windows that hold only padding give places beyond the end.
  bool overshoots = false;
  for (int64_t number = 0; number < sliding.rank(); ++number) {
    AdjointAxis axis = axes.emplace_back(AdjointAxis::of(sliding, number));
    int64_t extra = extraPlaces(sliding, number, axis.shift, sizes[number],
                                filtered.size(number + 1));
    kernel.push_back(axis.taps);
    before.push_back(axis.before);
    after.push_back(std::max<int64_t>(extra + axis.reach, 0));
    overshoots |= extra + axis.reach < 0;
  }
  Expr phases = apply<FilterOp>(filtered, adjointWeight(sliding, axes, weight),
                                kernel, ones, sliding.dilations, before, after);
  if (ones == sliding.strides && !overshoots)
    return phases;

  Expr places = interleavePhases(sliding, phases, weight.size(0));
  StridedWindow wanted = wholeOf(places);
  for (auto [number, axis] : llvm::enumerate(axes)) {
    wanted.offsets[number + 1] = places.builder().getIndexAttr(axis.shift);
    wanted.sizes[number + 1] = sizes[number];
  }
  return slice(places, wanted);
}

Expr weightGradient(const Sliding &s, Expr x, Expr filtered) {
  return apply<FilterGradientOp>(x, filtered, s.kernel, s.strides, s.dilations,
                                 s.before, s.after);
}

} // namespace mlarr
