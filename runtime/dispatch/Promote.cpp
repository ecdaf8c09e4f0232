#include "runtime/dispatch/Promote.h"

#include <bit>
#include <cmath>

namespace mlarr {
namespace {

enum class Role { Meets, Kept, Condition, Stored };

Role roleOf(const OpInfo &op, size_t operand) {
  std::string_view name =
      op.operands[std::min(operand, op.operands.size() - 1)].name;
  if (name == "index" || name == "indices" || name == "key")
    return Role::Kept;
  if (name == "condition")
    return Role::Condition;
  return name == "values" ? Role::Stored : Role::Meets;
}

bool fits(__int128 value, DType type) {
  __int128 limit = __int128(1) << (8 * itemSize(type) - isSigned(type));
  return value < limit && value >= (isSigned(type) ? -limit : 0);
}

/// Whether wrapping a scalar first gives the same as wrapping the exact result.
bool isModular(const OpInfo &op) {
  return op.name == "add" || op.name == "subtract" || op.name == "multiply" ||
         op.name.starts_with("bitwise_");
}

DType ownDType(const OperandType &operand) {
  if (!operand.scalar)
    return operand.dtype;
  if (operand.scalar->kind == ScalarKind::Int)
    return fits(operand.scalar->integer, DType::Int64) ? DType::Int64
                                                       : DType::UInt64;
  return operand.scalar->kind == ScalarKind::Bool ? DType::Bool
                                                  : defaultFloat();
}

DType commonDType(const OpInfo &op, std::span<const OperandType> operands) {
  std::optional<DType> arrays, scalars;
  for (size_t i = 0; i < operands.size(); ++i) {
    if (roleOf(op, i) != Role::Meets)
      continue;
    std::optional<DType> &group = operands[i].scalar ? scalars : arrays;
    group = promote(group.value_or(DType::Bool), ownDType(operands[i]));
  }
  DType type = arrays.value_or(scalars.value_or(DType::Bool));
  if (op.domain == Domain::Float || !arrays)
    return widenInto(op.domain, type, defaultFloat());

  for (size_t i = 0; i < operands.size(); ++i) {
    const std::optional<Scalar> &scalar = operands[i].scalar;
    if (!scalar || roleOf(op, i) != Role::Meets)
      continue;
    type = promote(type, scalar->kind);
    if (isInteger(type) && !fits(scalar->integer, type) && !isModular(op))
      type = promote(type, ownDType(operands[i]));
  }
  return widenInto(op.domain, type, defaultFloat());
}

/// Rounds to the nearest 16-bit float with so many bits of fraction.
uint64_t narrowFloatBits(double value, int fractionBits) {
  const int bias = (1 << (14 - fractionBits)) - 1;
  const uint64_t infinity = uint64_t(2 * bias + 1) << fractionBits;
  const uint64_t sign = std::signbit(value) ? 0x8000 : 0;
  if (std::isnan(value))
    return sign | infinity | 1 << (fractionBits - 1);
  if (std::isinf(value))
    return sign | infinity;
  int exponent = std::max(std::ilogb(value), 1 - bias);
  // The leading bit, and a carry out of the fraction, add to the exponent.
  uint64_t digits =
      std::nearbyint(std::ldexp(std::fabs(value), fractionBits - exponent));
  uint64_t bits = (uint64_t(exponent + bias - 1) << fractionBits) + digits;
  return sign | std::min(bits, infinity);
}

uint64_t truncatedBits(double value, DType dtype) {
  if (std::isnan(value))
    return 0;
  __int128 whole = std::clamp(value, -0x1p63, 0x1p64);
  return std::min<__int128>(whole,
                            dtype == DType::UInt64 ? UINT64_MAX : INT64_MAX);
}

} // namespace

DType &defaultFloat() {
  static DType type = DType::Float32;
  return type;
}

void promoteOperands(const OpInfo &op, std::span<const OperandType> operands,
                     std::span<DType> computed) {
  if (operands.empty() || op.operands.empty())
    return;
  DType common = commonDType(op, operands);
  for (size_t i = 0; i < operands.size(); ++i) {
    Role role = roleOf(op, i);
    computed[i] = role == Role::Kept        ? ownDType(operands[i])
                  : role == Role::Condition ? DType::Bool
                                            : common;
  }
}

uint64_t scalarBits(const Scalar &scalar, DType dtype) {
  switch (dtype) {
  case DType::Bool:
    return scalar.real != 0;
  case DType::Float16:
    return narrowFloatBits(scalar.real, 10);
  case DType::BFloat16:
    return narrowFloatBits(scalar.real, 7);
  case DType::Float32:
    return std::bit_cast<uint32_t>(static_cast<float>(scalar.real));
  case DType::Float64:
    return std::bit_cast<uint64_t>(scalar.real);
  default:
    return scalar.kind == ScalarKind::Float ? truncatedBits(scalar.real, dtype)
                                            : uint64_t(scalar.integer);
  }
}

} // namespace mlarr
