#include "dialect/rules/Checks.h"
#include "dialect/rules/Rules.h"

#include <algorithm>

namespace mlarr {
namespace {

Dims joined(std::span<const Dim> first, std::span<const Dim> second) {
  Dims sizes(first.begin(), first.end());
  sizes.insert(sizes.end(), second.begin(), second.end());
  return sizes;
}

/// The attributes that say how windows slide.
class Sliding {
public:
  Sliding(OpCall &call, bool isPadded, size_t leastRank = 1)
      : call(call), rank(call.get<Ints>("kernel").size()),
        kernel(read("kernel", 1)), strides(read("strides", 1)),
        dilations(read("dilations", 1)),
        before(isPadded ? read("pad_before", 0) : Dims(rank)),
        after(isPadded ? read("pad_after", 0) : Dims(rank)) {
    if (rank < leastRank)
      fail(ErrorKind::Value, "the kernel needs at least one axis");
  }

  /// The axes of the input before the last `lists * rank`.
  Dims leading(size_t lists = 1) const {
    const Dims &shape = call.operands[0].shape;
    if (shape.size() < lists * rank)
      fail(ErrorKind::Value, "shape ", shape, " has too few axes for kernel ",
           kernel);
    return Dims(shape.begin(), shape.end() - lists * rank);
  }

  /// The number of windows along each of the last axes of `shape`.
  Dims countWindows(const Dims &shape) const {
    Dims padded = shape, counts;
    for (size_t axis = 0; axis < rank; ++axis) {
      Dim &size = padded[shape.size() - rank + axis];
      size = size + before[axis] + after[axis];
      Dim span = (kernel[axis] - 1) * dilations[axis] + 1;
      if (!call.assumeAtMost(span, size))
        fail(ErrorKind::Value, "kernel ", kernel, " spans ", span,
             " elements, but shape ", shape, " has ", size,
             " there, padding included");
      counts.push_back(floorDiv(size - span, strides[axis]) + 1);
    }
    // These throw if the bytes of what a decomposition stores would overflow.
    Dims bytes(shape.begin(), shape.end() - rank);
    bytes.push_back(sizeof(double));
    product(joined(padded, Dims{sizeof(double)}));
    product(joined(bytes, joined(kernel, counts)));
    return counts;
  }

  /// The result of an adjoint, whose windows must be those of the input.
  Dims restoredShape(const Dims &leadingSizes) const {
    const Dims &input = call.operands[0].shape, &sizes = sizesOf(call, "sizes");
    if (sizes.size() != rank)
      fail(ErrorKind::Value, "sizes ", sizes, " do not fit kernel ", kernel);
    Dims shape = joined(leadingSizes, sizes), counts = countWindows(shape);
    if (!assumeSameShape(call, counts, std::span(input).last(rank)))
      fail(ErrorKind::Value, "sizes ", sizes, " hold ", counts,
           " windows, but the input has shape ", input);
    return shape;
  }

  OpCall &call;
  const size_t rank;
  const Dims kernel, strides, dilations, before, after;

private:
  Dims read(std::string_view name, int64_t least) const {
    const Ints &list = call.get<Ints>(name);
    if (list.size() != rank ||
        std::ranges::any_of(list, [&](int64_t n) { return n < least; }))
      fail(ErrorKind::Value, name, " must be ", rank, " integer(s) of ", least,
           " or more, got ", list);
    return Dims(list.begin(), list.end());
  }
};

/// The channels on the two sides of a convolution.
struct Channels {
  Dim read, filters;
};

Channels checkFilters(const Sliding &sliding) {
  OpCall &call = sliding.call;
  const Dims &input = call.operands[0].shape, &weight = call.operands[1].shape;
  if (input.size() != sliding.rank + 2 || weight.size() != input.size())
    fail(ErrorKind::Value, "kernel ", sliding.kernel,
         " needs data and a weight of ", sliding.rank + 2, " axes, got shapes ",
         input, " and ", weight);
  if (!assumeSameShape(call, std::span(weight).subspan(2), sliding.kernel))
    fail(ErrorKind::Value, "a weight of shape ", weight,
         " does not end in kernel ", sliding.kernel);
  int64_t groups = call.get<int64_t>("groups");
  if (groups < 1 ||
      !call.assumeEqual(floorDiv(weight[0], groups) * groups, weight[0]))
    fail(ErrorKind::Value, "a weight of shape ", weight,
         " does not divide into ", groups, " group(s)");
  return {weight[1] * groups, weight[0]};
}

void checkChannels(OpCall &call, const Dim &taken, const Dim &given) {
  const Dims &input = call.operands[0].shape, &weight = call.operands[1].shape;
  if (!call.assumeEqual(input[1], taken))
    fail(ErrorKind::Value, "a weight of shape ", weight, " in ",
         call.get<int64_t>("groups"), " group(s) takes ", taken,
         " channel(s), got ", input[1]);
  if (call.operands.size() == 3 &&
      !assumeSameShape(call, call.operands[2].shape, Dims{given}))
    fail(ErrorKind::Value, "the bias must have shape ", Dims{given}, ", got ",
         call.operands[2].shape);
}

/// The result of filtering the first operand, which has its channels last.
Dims filteredShape(const Sliding &sliding, const Dim &filters) {
  Dims input = sliding.call.operands[0].shape;
  if (input.size() != sliding.rank + 2 || sliding.rank > 3)
    fail(ErrorKind::Value, "shape ", input, " does not fit kernel ",
         sliding.kernel);
  input.pop_back();
  return joined(joined(Dims{input[0]}, sliding.countWindows(input)),
                Dims{filters});
}

Dims weightShape(const Sliding &sliding, const Dim &filters) {
  Dims channels = {sliding.call.operands[0].shape.back()};
  return joined(joined(channels, sliding.kernel), Dims{filters});
}

Dim lastSize(const TensorType &operand) {
  return operand.shape.empty() ? Dim(0) : operand.shape.back();
}

void checkSecondShape(OpCall &call, const Dims &expected) {
  if (!assumeSameShape(call, call.operands[1].shape, expected))
    fail(ErrorKind::Value, "the second operand must have shape ", expected,
         ", got ", call.operands[1].shape);
}

TensorTypes resultOf(OpCall &call, Dims shape) {
  return {{commonDType(call, call.operands), std::move(shape)}};
}

} // namespace

TensorTypes rules::windows(OpCall &call) {
  Sliding sliding(call, /*isPadded=*/false);
  Dims outer = joined(sliding.leading(), sliding.kernel);
  return resultOf(call,
                  joined(outer, sliding.countWindows(call.operands[0].shape)));
}

TensorTypes rules::overlapAdd(OpCall &call) {
  Sliding sliding(call, /*isPadded=*/false);
  const Dims &input = call.operands[0].shape;
  Dims leading = sliding.leading(2);
  if (!assumeSameShape(call, sliding.kernel,
                       std::span(input).subspan(leading.size(), sliding.rank)))
    fail(ErrorKind::Value, "shape ", input, " lacks the taps of kernel ",
         sliding.kernel);
  return resultOf(call, sliding.restoredShape(leading));
}

TensorTypes rules::convolution(OpCall &call) {
  Sliding sliding(call, /*isPadded=*/true);
  Channels channels = checkFilters(sliding);
  checkChannels(call, channels.read, channels.filters);
  const Dims &input = call.operands[0].shape;
  return resultOf(call, joined(Dims{input[0], channels.filters},
                               sliding.countWindows(input)));
}

TensorTypes rules::deconvolution(OpCall &call) {
  Sliding sliding(call, /*isPadded=*/true);
  Channels channels = checkFilters(sliding);
  checkChannels(call, channels.filters, channels.read);
  return resultOf(
      call, sliding.restoredShape({call.operands[0].shape[0], channels.read}));
}

TensorTypes rules::filter(OpCall &call) {
  Sliding sliding(call, /*isPadded=*/true);
  Dims shape = filteredShape(sliding, lastSize(call.operands[1]));
  checkSecondShape(call, weightShape(sliding, shape.back()));
  return resultOf(call, shape);
}

TensorTypes rules::packedFilter(OpCall &call) {
  Sliding sliding(call, /*isPadded=*/true, /*leastRank=*/0);
  Dims shape = filteredShape(sliding, product(sizesOf(call, "filters")));
  Dims panels = {floorDiv(shape.back() + (kPanelWidth - 1), kPanelWidth)};
  checkSecondShape(call, joined(panels, weightShape(sliding, kPanelWidth)));
  return resultOf(call, shape);
}

TensorTypes rules::filterGradient(OpCall &call) {
  Sliding sliding(call, /*isPadded=*/true);
  Dims shape = filteredShape(sliding, lastSize(call.operands[1]));
  checkSecondShape(call, shape);
  return resultOf(call, weightShape(sliding, shape.back()));
}

TensorTypes rules::pool(OpCall &call) {
  Sliding sliding(call, /*isPadded=*/true);
  Dims leading = sliding.leading();
  return resultOf(
      call, joined(leading, sliding.countWindows(call.operands[0].shape)));
}

TensorTypes rules::normalize(OpCall &call) {
  const TensorType &input = call.operands[0];
  DType dtype = commonDType(call, call.operands);
  for (const TensorType &factor : std::span(call.operands).subspan(1))
    checkBroadcastsTo(call, factor.shape, input.shape);
  TensorType moment{promote(dtype, DType::Float32), input.shape};
  for (int64_t axis : axesOf(call))
    moment.shape[axis] = 1;
  return {input, moment, moment};
}

} // namespace mlarr
