#include "dialect/rules/Checks.h"
#include "dialect/rules/Rules.h"

#include <algorithm>

namespace mlarr {
namespace {

/// Checks the window of a slice or update and returns its shape.
Dims windowShape(OpCall &call) {
  const Dims &shape = call.operands[0].shape;
  const Dims &offsets = call.get<Dims>("offsets");
  const Dims &sizes = sizesOf(call, "sizes");
  const Ints &strides = call.get<Ints>("strides");
  if (offsets.size() != shape.size() || sizes.size() != shape.size() ||
      strides.size() != shape.size())
    fail(ErrorKind::Value, "needs an offset, a size and a stride for each axis",
         " of shape ", shape);

  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (strides[axis] == 0)
      fail(ErrorKind::Value, "strides must not be zero, got ", strides);
    // The bounds are vacuous for a size of 0, which `present` expresses.
    Dim present = minOf(sizes[axis], 1);
    for (const Dim &end :
         {offsets[axis], offsets[axis] + (sizes[axis] - 1) * strides[axis]})
      if (!call.assumeAtMost(0, end * present) ||
          !call.assumeAtMost((end + 1) * present, shape[axis]))
        fail(ErrorKind::Index, "index ", end, " is out of bounds for axis ",
             axis, " with size ", shape[axis]);
  }
  return sizes;
}

void checkIndexMode(OpCall &call) {
  const std::string &mode = call.get<std::string>("mode");
  if (mode != "clip" && mode != "wrap" && mode != "raise")
    fail(ErrorKind::Value, "mode must be 'clip', 'wrap' or 'raise', got '",
         mode, "'");
}

/// Clamping keeps an index in bounds only if the axis has an element.
void checkIndexable(OpCall &call, int64_t axis, const Dims &indexShape) {
  if (!call.assumeAtMost(minOf(product(indexShape), 1),
                         call.operands[0].shape[axis]))
    fail(ErrorKind::Index, "cannot index axis ", axis, " of shape ",
         call.operands[0].shape, ", which is empty");
}

Dims gatheredShape(OpCall &call, std::span<const TensorType> indices) {
  const Dims &shape = call.operands[0].shape;
  int64_t first = axisOf(call), end = first + indices.size();
  if (end > std::ssize(shape))
    fail(ErrorKind::Index, "too many indices for shape ", shape);
  checkIndexMode(call);
  Dims indexShape = broadcastShape(call, indices, "indices", ErrorKind::Index);
  for (int64_t axis = first; axis < end; ++axis)
    checkIndexable(call, axis, indexShape);

  Dims result(shape.begin(), shape.begin() + first);
  result.insert(result.end(), indexShape.begin(), indexShape.end());
  result.insert(result.end(), shape.begin() + end, shape.end());
  return result;
}

TensorTypes overwritten(OpCall &call, const Dims &region) {
  commonDType(call, std::span(call.operands).first(2));
  checkBroadcastsTo(call, call.operands[1].shape, region);
  return {call.operands[0]};
}

} // namespace

TensorTypes rules::broadcastTo(OpCall &call) {
  const Dims &shape = sizesOf(call, "shape");
  checkBroadcastsTo(call, call.operands[0].shape, shape);
  return {{call.operands[0].dtype, shape}};
}

TensorTypes rules::reshape(OpCall &call) {
  const TensorType &input = call.operands[0];
  const Dims &shape = sizesOf(call, "shape");
  if (!call.assumeEqual(product(input.shape), product(shape)))
    fail(ErrorKind::Value, "cannot reshape an array of shape ", input.shape,
         " into shape ", shape);
  return {{input.dtype, shape}};
}

TensorTypes rules::transpose(OpCall &call) {
  const TensorType &input = call.operands[0];
  const Ints &axes = call.get<Ints>("axes");
  bool permutes = std::ssize(axes) == input.rank();
  for (int64_t axis = 0; permutes && axis < input.rank(); ++axis)
    permutes = std::ranges::find(axes, axis) != axes.end();
  if (!permutes)
    fail(ErrorKind::Value, "axes ", axes,
         " are not a permutation of the axes of shape ", input.shape);
  Dims shape;
  for (int64_t axis : axes)
    shape.push_back(input.shape[axis]);
  return {{input.dtype, shape}};
}

TensorTypes rules::concatenate(OpCall &call) {
  int64_t axis = axisOf(call);
  Dims shape = call.operands[0].shape;
  for (const TensorType &input : std::span(call.operands).subspan(1)) {
    bool fits = input.shape.size() == shape.size();
    for (int64_t other = 0; fits && other < input.rank(); ++other) {
      const Dim &size = input.shape[other];
      fits = other == axis || call.assumeEqual(shape[other], size);
      if (other != axis && size.isStatic())
        shape[other] = size;
    }
    if (!fits)
      fail(ErrorKind::Value, "shapes must match except on axis ", axis,
           ", got ", call.operands[0].shape, " and ", input.shape);
    shape[axis] = shape[axis] + input.shape[axis];
  }
  return {{commonDType(call, call.operands), shape}};
}

TensorTypes rules::slice(OpCall &call) {
  return {{call.operands[0].dtype, windowShape(call)}};
}

TensorTypes rules::update(OpCall &call) {
  return overwritten(call, windowShape(call));
}

TensorTypes rules::gather(OpCall &call) {
  return {{call.operands[0].dtype,
           gatheredShape(call, std::span(call.operands).subspan(1))}};
}

TensorTypes rules::scatter(OpCall &call) {
  return overwritten(call,
                     gatheredShape(call, std::span(call.operands).subspan(2)));
}

TensorTypes rules::pick(OpCall &call) {
  const TensorType &input = call.operands[0], &index = call.operands[1];
  int64_t axis = axisOf(call);
  checkIndexMode(call);
  Dims shape = input.shape;
  shape.erase(shape.begin() + axis);
  if (!assumeSameShape(call, shape, index.shape))
    fail(ErrorKind::Value, "for data of shape ", input.shape, " and axis ",
         axis, " the index must have shape ", shape, ", got ", index.shape);
  checkIndexable(call, axis, shape);
  return {{input.dtype, shape}};
}

} // namespace mlarr
