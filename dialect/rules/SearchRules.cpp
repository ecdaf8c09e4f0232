#include "dialect/rules/Checks.h"
#include "dialect/rules/Rules.h"

namespace mlarr {
namespace {

Dim countOf(OpCall &call) {
  const Dims &count = sizesOf(call, "count");
  if (count.size() != 1)
    fail(ErrorKind::Value, "needs one count, got ", count);
  return count[0];
}

std::span<const Dim> allButLast(const Dims &shape) {
  return std::span(shape).first(shape.size() - 1);
}

} // namespace

TensorTypes rules::searchsorted(OpCall &call) {
  const Dims &sorted = call.operands[0].shape;
  const Dims &queries = call.operands[1].shape;
  commonDType(call, call.operands);
  if (sorted.empty() || queries.empty() ||
      !assumeSameShape(call, allButLast(sorted), allButLast(queries)))
    fail(ErrorKind::Value, "shapes must match except on a last axis, got ",
         sorted, " and ", queries);
  return {{DType::Int64, queries}};
}

TensorTypes rules::nonzero(OpCall &call) {
  const TensorType &input = call.operands[0];
  if (input.dtype != DType::Bool || input.rank() != 1)
    fail(ErrorKind::Value, "needs a bool vector, got shape ", input.shape,
         " of ", input.dtype);
  return {{DType::Int64, {countOf(call)}}};
}

TensorTypes rules::topK(OpCall &call) {
  Dims shape = call.operands[0].shape;
  Dim count = countOf(call);
  if (shape.empty() || !call.assumeAtMost(count, shape.back()))
    fail(ErrorKind::Value, "the last axis of shape ", shape, " has no ", count,
         " elements");
  shape.back() = count;
  return {{DType::Int64, shape}};
}

} // namespace mlarr
