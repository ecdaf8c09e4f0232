#include "dialect/rules/Checks.h"
#include "dialect/rules/Rules.h"

#include <algorithm>

namespace mlarr {
namespace {

void checkNotEmpty(OpCall &call, int64_t axis) {
  const Dims &shape = call.operands[0].shape;
  if (!call.assumeAtMost(1, shape[axis]))
    fail(ErrorKind::Value, "has no value over the empty axis ", axis,
         " of shape ", shape);
}

} // namespace

TensorTypes rules::reduce(OpCall &call) {
  const TensorType &input = call.operands[0];
  const Ints &axes = axesOf(call);
  Dims shape;
  for (int64_t axis = 0; axis < input.rank(); ++axis) {
    if (!std::ranges::binary_search(axes, axis))
      shape.push_back(input.shape[axis]);
    else if (call.get<bool>("keepdims"))
      shape.push_back(1);
  }
  return {{commonDType(call, call.operands), shape}};
}

TensorTypes rules::reduceNonEmpty(OpCall &call) {
  TensorTypes results = reduce(call);
  for (int64_t axis : call.get<Ints>("axes"))
    checkNotEmpty(call, axis);
  return results;
}

TensorTypes rules::argReduce(OpCall &call) {
  int64_t axis = axisOf(call);
  checkNotEmpty(call, axis);
  Dims shape = call.operands[0].shape;
  shape.erase(shape.begin() + axis);
  return {{DType::Int64, shape}};
}

TensorTypes rules::argsort(OpCall &call) {
  axisOf(call);
  return {{DType::Int64, call.operands[0].shape}};
}

TensorTypes rules::alongAxis(OpCall &call) {
  axisOf(call);
  return {{commonDType(call, call.operands), call.operands[0].shape}};
}

TensorTypes rules::matmul(OpCall &call) {
  const Dims &lhs = call.operands[0].shape, &rhs = call.operands[1].shape;
  if (lhs.size() < 2 || rhs.size() < 2)
    fail(ErrorKind::Value, "operands need two axes or more, got ", lhs, " and ",
         rhs);
  if (!call.assumeEqual(lhs.back(), rhs.end()[-2]))
    fail(ErrorKind::Value, "inner dimensions must match, got ", lhs, " and ",
         rhs);
  Dims shape(lhs.begin(), lhs.end() - 2);
  if (!broadcastWith(call, shape, std::span(rhs).first(rhs.size() - 2)))
    fail(ErrorKind::Value, "batch dimensions must broadcast, got ", lhs,
         " and ", rhs);
  shape.push_back(lhs.end()[-2]);
  shape.push_back(rhs.back());
  return {{commonDType(call, call.operands), shape}};
}

TensorTypes rules::fullyConnected(OpCall &call) {
  Dims shape = call.operands[0].shape;
  const Dims &weight = call.operands[1].shape;
  if (shape.empty() || weight.size() != 2 ||
      !call.assumeEqual(shape.back(), weight[1]))
    fail(ErrorKind::Value, "data of shape (..., n) needs a weight of shape ",
         "(units, n), got ", shape, " and ", weight);
  if (call.operands.size() == 3 &&
      !assumeSameShape(call, call.operands[2].shape, Dims{weight[0]}))
    fail(ErrorKind::Value, "a weight of shape ", weight,
         " needs a bias of shape ", Dims{weight[0]}, ", got ",
         call.operands[2].shape);
  shape.back() = weight[0];
  return {{commonDType(call, call.operands), shape}};
}

} // namespace mlarr
