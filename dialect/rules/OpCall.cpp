#include "dialect/rules/OpCall.h"

#include "dialect/rules/Checks.h"

namespace mlarr {
namespace {

void checkOperandCount(const OpCall &call) {
  size_t fewest = 0, most = 0;
  for (const Parameter &operand : call.op->operands) {
    fewest += operand.kind != ParameterKind::OptionalTensor;
    most += operand.kind == ParameterKind::Tensors ? call.operands.size() : 1;
  }
  if (call.operands.size() < fewest)
    fail(ErrorKind::Value, "needs at least ", fewest, " array(s), got ",
         call.operands.size());
  if (call.operands.size() > most)
    fail(ErrorKind::Value, "takes at most ", most, " array(s), got ",
         call.operands.size());
}

void checkResult(const TensorType &result) {
  if (result.rank() > kMaxRank)
    fail(ErrorKind::Value, "an array has at most ", kMaxRank, " axes, got ",
         result.rank());
  // Zeros are skipped because strides and partial products must fit too.
  int64_t bytes = itemSize(result.dtype);
  for (const Dim &size : result.shape)
    if (size.isStatic() && size != 0 &&
        __builtin_mul_overflow(bytes, size.constantTerm(), &bytes))
      fail(ErrorKind::Value, "an array of shape ", result.shape, " and dtype ",
           result.dtype, " is too big: its size does not fit in 64 bits");
}

} // namespace

TensorTypes OpCall::infer() {
  try {
    checkOperandCount(*this);
    TensorTypes results = op->rule(*this);
    for (const TensorType &result : results)
      checkResult(result);
    return results;
  } catch (const Error &error) {
    throw Error(error.kind, std::string(op->name) + ": " + error.what());
  }
}

bool OpCall::assumeEqual(const Dim &a, const Dim &b) {
  if (a == b)
    return true;
  Dim difference = a - b;
  if (difference.isStatic())
    return false;
  assumptions.push_back({difference, Assumption::Relation::Zero});
  return true;
}

bool OpCall::assumeAtMost(const Dim &a, const Dim &b) {
  Dim slack = b - a;
  if (slack.isNonNegative())
    return true;
  if (slack.isStatic())
    return false;
  assumptions.push_back({slack, Assumption::Relation::NonNegative});
  return true;
}

size_t OpCall::attributeIndex(std::string_view name) const {
  for (size_t index = 0; index < op->attributes.size(); ++index)
    if (op->attributes[index].name == name)
      return index;
  fail(ErrorKind::Runtime, "has no attribute ", name);
}

} // namespace mlarr
