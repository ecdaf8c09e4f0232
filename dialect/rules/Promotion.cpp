#include "dialect/rules/Promotion.h"

namespace mlarr {

bool contains(Domain domain, DType type) {
  switch (domain) {
  case Domain::Any:
    return true;
  case Domain::Number:
    return type != DType::Bool;
  case Domain::Float:
    return isFloat(type);
  case Domain::Integer:
    return isInteger(type);
  case Domain::Bits:
    return !isFloat(type);
  }
  return false;
}

DType promote(DType a, DType b) {
  if (a == b || b == DType::Bool)
    return a;
  if (a == DType::Bool)
    return b;
  if (isFloat(a) != isFloat(b))
    return isFloat(a) ? a : b;
  if (isFloat(a) && itemSize(a) == itemSize(b))
    return DType::Float32;
  if (isUnsigned(a) == isUnsigned(b))
    return itemSize(a) > itemSize(b) ? a : b;

  DType signedType = isSigned(a) ? a : b, unsignedType = isSigned(a) ? b : a;
  if (itemSize(signedType) > itemSize(unsignedType))
    return signedType;
  switch (unsignedType) {
  case DType::UInt8:
    return DType::Int16;
  case DType::UInt16:
    return DType::Int32;
  case DType::UInt32:
    return DType::Int64;
  default:
    return DType::Float64;
  }
}

DType promote(DType array, ScalarKind scalar) {
  if (scalar == ScalarKind::Float && !isFloat(array))
    return DType::Float64;
  if (scalar == ScalarKind::Int && array == DType::Bool)
    return DType::Int64;
  return array;
}

DType widenInto(Domain domain, DType type, DType defaultFloat) {
  if (contains(domain, type) || isFloat(type))
    return type;
  return domain == Domain::Float ? defaultFloat : DType::Int8;
}

} // namespace mlarr
