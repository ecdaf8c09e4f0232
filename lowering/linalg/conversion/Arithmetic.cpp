#include "lowering/linalg/conversion/Scalars.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace mlarr::conversion {
namespace {

bool hasSign(DType dtype) { return isFloat(dtype) || isSigned(dtype); }

Val copySign(Operand magnitude, Val sign) {
  Emitter &e = sign.emitter();
  return e.emit<math::CopySignOp>(e.constant(sign.type(), magnitude), sign);
}

/// Applies `step` to the state until its first value is zero.
Vals untilZero(ArrayRef<Val> initial, function_ref<Vals(Vals)> step) {
  Emitter &e = initial[0].emitter();
  SmallVector<Value> values = Emitter::unwrap(initial);
  auto loop = e.create<scf::WhileOp>(
      TypeRange(ValueRange(values)), values,
      [&](OpBuilder &, Location, ValueRange state) {
        e.create<scf::ConditionOp>(e(state[0]) != 0, state);
      },
      [&](OpBuilder &, Location, ValueRange state) {
        e.create<scf::YieldOp>(Emitter::unwrap(step(e.wrap(state))));
      });
  return e.wrap(loop.getResults());
}

/// 1 in place of the divisors that can trap: 0 and, for the least integer, -1.
Val safeDivisor(Val b, DType dtype) {
  return select(isSigned(dtype) ? (b == 0) | (b == -1) : b == 0, 1, b);
}

/// Whether truncating division, which left `remainder`, rounded upwards.
Val roundedUp(Val remainder, Val divisor) {
  return (remainder != 0) & ((remainder < 0) ^ (divisor < 0));
}

Val floorDivideFloats(Val a, Val b, DType dtype) {
  Val remainder = fmod(a, b, dtype);
  Val quotient = (a - remainder) / b;
  quotient = select(roundedUp(remainder, b), quotient - 1, quotient);
  // The quotient is whole but for rounding errors.
  Val whole = a.emitter().emit<math::FloorOp>(quotient.value());
  whole = select(quotient - whole > 0.5, whole + 1, whole);
  Val ratio = a / b;
  return select(b == 0, ratio,
                select(quotient == 0, copySign(0, ratio), whole));
}

Val floatPower(Val base, Val exponent) {
  APFloat known(0.0);
  if (matchPattern(exponent.value(), m_ConstantFloat(&known)) &&
      known.isExactlyValue(2))
    return base * base;
  return base.emitter().emit<math::PowFOp>(base, exponent);
}

Val isShiftInRange(Val count, DType dtype) {
  return lessUnsigned(count, 8 * itemSize(dtype));
}

} // namespace

Val add(Val a, Val b, DType dtype) {
  return dtype == DType::Bool ? a | b : a + b;
}

Val multiply(Val a, Val b, DType dtype) {
  return dtype == DType::Bool ? a & b : a * b;
}

Val maximum(Val a, Val b, DType dtype) {
  if (dtype == DType::Bool)
    return a | b;
  return hasSign(dtype) ? max(a, b) : a.emitter().emit<arith::MaxUIOp>(a, b);
}

Val minimum(Val a, Val b, DType dtype) {
  if (dtype == DType::Bool)
    return a & b;
  return hasSign(dtype) ? min(a, b) : a.emitter().emit<arith::MinUIOp>(a, b);
}

Val less(Val a, Val b, DType dtype) {
  return hasSign(dtype) ? a < b : lessUnsigned(a, b);
}

Val lessEqual(Val a, Val b, DType dtype) {
  return hasSign(dtype) ? a <= b : ~lessUnsigned(b, a);
}

Val absolute(Val x, DType dtype) {
  if (isFloat(dtype))
    return abs(x);
  return isSigned(dtype) ? max(x, -x) : x;
}

Val sign(Val x, DType dtype) {
  if (!hasSign(dtype))
    return (x != 0).to(x.elementType());
  return select(x > 0, 1, select(x < 0, -1, absolute(x, dtype)));
}

Val fmod(Val a, Val b, DType dtype) {
  if (isFloat(dtype))
    return a % b;
  Val divisor = safeDivisor(b, dtype);
  return isSigned(dtype) ? a % divisor
                         : a.emitter().emit<arith::RemUIOp>(a, divisor);
}

Val mod(Val a, Val b, DType dtype) {
  Val remainder = fmod(a, b, dtype);
  if (!hasSign(dtype))
    return remainder;
  Val result = select(roundedUp(remainder, b), remainder + b, remainder);
  return isFloat(dtype) ? select(remainder == 0, copySign(0, b), result)
                        : result;
}

Val floorDivide(Val a, Val b, DType dtype) {
  if (isFloat(dtype))
    return floorDivideFloats(a, b, dtype);
  Val divisor = safeDivisor(b, dtype);
  if (!isSigned(dtype))
    return select(b == 0, 0, a.emitter().emit<arith::DivUIOp>(a, divisor));
  Val quotient = a / divisor;
  Val excess = roundedUp(a - quotient * divisor, b).to(a.elementType());
  return select(b == 0, 0, select(b == -1, -a, quotient - excess));
}

Val power(Val base, Val exponent, DType dtype) {
  if (isFloat(dtype))
    return floatPower(base, exponent);
  if (exponent.constant() == 2)
    return base * base;
  Val one = base.emitter().constant(base.type(), 1);
  Val result = untilZero({exponent, base, one}, [](Vals state) {
    Val bits = state[0], square = state[1], product = state[2];
    product = select((bits & 1) != 0, product * square, product);
    return Vals{shiftRightUnsigned(bits, 1), square * square, product};
  })[2];
  if (!isSigned(dtype))
    return result;
  // Powers of 1 and -1 depend only on the exponent's lowest bit.
  return select((exponent < 0) & (absolute(base, dtype) != 1), 0, result);
}

Val gcd(Val a, Val b, DType dtype) {
  return untilZero({absolute(a, dtype), absolute(b, dtype)}, [](Vals pair) {
    Val remainder = pair[0].emitter().emit<arith::RemUIOp>(pair[1], pair[0]);
    return Vals{remainder, pair[0]};
  })[1];
}

Val leftShift(Val x, Val count, DType dtype) {
  Val inRange = isShiftInRange(count, dtype);
  return select(inRange, x << select(inRange, count, 0), 0);
}

Val rightShift(Val x, Val count, DType dtype) {
  Val inRange = isShiftInRange(count, dtype);
  if (isSigned(dtype))
    return x >> select(inRange, count, 8 * itemSize(dtype) - 1);
  return select(inRange, shiftRightUnsigned(x, select(inRange, count, 0)), 0);
}

Val nextNarrowFloat(Val from, Val toward, DType dtype) {
  Type i16 = from.emitter().builder.getI16Type();
  Val a = widen(from, dtype), b = widen(toward, dtype);
  Val bits = from.bitcast(i16);
  Val shrinks = (a < b) ^ (a > 0);
  Val smallest = (toward.bitcast(i16) & INT16_MIN) | 1;
  Val next = select(a == 0, smallest, select(shrinks, bits - 1, bits + 1));
  Val result = select(a == b, toward, next.bitcast(from.elementType()));
  return select(a != a, from, select(b != b, toward, result));
}

} // namespace mlarr::conversion
