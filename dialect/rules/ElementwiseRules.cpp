#include "dialect/rules/Checks.h"
#include "dialect/rules/Rules.h"

namespace mlarr {

TensorTypes rules::elementwise(OpCall &call) {
  return {
      {commonDType(call, call.operands), broadcastShape(call, call.operands)}};
}

TensorTypes rules::predicate(OpCall &call) {
  TensorTypes results = elementwise(call);
  results[0].dtype = DType::Bool;
  return results;
}

TensorTypes rules::where(OpCall &call) {
  if (call.operands[0].dtype != DType::Bool)
    fail(ErrorKind::Type, "the condition must be bool, got ",
         call.operands[0].dtype);
  return {{commonDType(call, std::span(call.operands).subspan(1)),
           broadcastShape(call, call.operands)}};
}

TensorTypes rules::cast(OpCall &call) {
  return {{call.get<DType>("dtype"), call.operands[0].shape}};
}

TensorTypes rules::bitcast(OpCall &call) {
  DType from = call.operands[0].dtype, to = call.get<DType>("dtype");
  if (itemSize(from) != itemSize(to) || from == DType::Bool ||
      to == DType::Bool)
    fail(ErrorKind::Type, "needs two numeric dtypes of one width, got ", from,
         " and ", to);
  return cast(call);
}

} // namespace mlarr
