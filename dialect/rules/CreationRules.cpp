#include "dialect/rules/Checks.h"
#include "dialect/rules/Rules.h"

namespace mlarr {
namespace {

TensorType createdType(OpCall &call) {
  return {call.get<DType>("dtype"), sizesOf(call, "shape")};
}

TensorType sampledType(OpCall &call) {
  const TensorType &key = call.operands[0];
  if (key.dtype != DType::UInt64 || !assumeSameShape(call, key.shape, Dims{2}))
    fail(ErrorKind::Value, "the key must be two uint64, got shape ", key.shape,
         " of ", key.dtype);
  TensorType result = createdType(call);
  std::span parameters = std::span(call.operands).subspan(1);
  if (!parameters.empty())
    commonDType(call, parameters);
  for (const TensorType &parameter : parameters)
    checkBroadcastsTo(call, parameter.shape, result.shape);
  return result;
}

} // namespace

TensorTypes rules::iota(OpCall &call) {
  TensorType result = createdType(call);
  checkAxis(call.get<int64_t>("axis"), result);
  return {result};
}

TensorTypes rules::randomBits(OpCall &call) {
  TensorType result = sampledType(call);
  if (result.dtype != DType::UInt32 && result.dtype != DType::UInt64)
    fail(ErrorKind::Type, "dtype must be uint32 or uint64, got ", result.dtype);
  return {result};
}

TensorTypes rules::randomNumbers(OpCall &call) { return {sampledType(call)}; }

TensorTypes rules::randomFloats(OpCall &call) {
  TensorType result = sampledType(call);
  if (!isFloat(result.dtype))
    fail(ErrorKind::Type, "dtype must be a float type, got ", result.dtype);
  return {result};
}

} // namespace mlarr
