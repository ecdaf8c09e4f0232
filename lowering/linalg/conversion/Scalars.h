// What ops do to single elements. No value makes any of it trap or give poison.
//
// An element is either stored, as in a tensor, or widened for arithmetic: bools
// to `i1`, and 16-bit floats to `f32`. Both work on vectors too.
#pragma once

#include "dialect/rules/DType.h"
#include "lowering/support/Emitter.h"

namespace mlarr::conversion {

constexpr bool isNarrowFloat(DType dtype) {
  return dtype == DType::Float16 || dtype == DType::BFloat16;
}

mlir::Type storedType(DType dtype, mlir::MLIRContext *context);
Val widen(Val stored, DType dtype);
Val narrow(Val widened, DType dtype);

/// `mlarr.cast`, on stored elements.
Val castElement(Val x, DType from, DType to);

/// The stored operands of an elementwise op.
struct Elements {
  Vals stored;
  /// The dtype of the last operand, which is that of all but a condition.
  DType dtype;
  DType resultDType;

  Val widened(size_t number) const { return widen(stored[number], dtype); }
};

/// Gives the stored result.
using ScalarRule = Val (*)(const Elements &);

/// Null if the op is not an elementwise primitive.
ScalarRule scalarRuleOf(mlir::OperationName name);

// Arithmetic on widened elements, in which bools count as unsigned.
Val add(Val a, Val b, DType dtype);
Val multiply(Val a, Val b, DType dtype);
Val maximum(Val a, Val b, DType dtype);
Val minimum(Val a, Val b, DType dtype);
Val less(Val a, Val b, DType dtype);
Val lessEqual(Val a, Val b, DType dtype);
Val absolute(Val x, DType dtype);
Val sign(Val x, DType dtype);
Val floorDivide(Val a, Val b, DType dtype);
Val mod(Val a, Val b, DType dtype);
Val fmod(Val a, Val b, DType dtype);
Val power(Val base, Val exponent, DType dtype);
Val gcd(Val a, Val b, DType dtype);
Val leftShift(Val x, Val count, DType dtype);
Val rightShift(Val x, Val count, DType dtype);

/// `nextafter` on stored 16-bit floats.
Val nextNarrowFloat(Val from, Val toward, DType dtype);

} // namespace mlarr::conversion
