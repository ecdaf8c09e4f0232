// The table of elementwise ops.

#include "dialect/ir/Dialect.h"
#include "lowering/linalg/conversion/Scalars.h"
#include "lowering/linalg/random/Samplers.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace mlarr::conversion {
namespace {

/// Widens the operands for `function`, which may also take their dtype.
template <auto function>
Val computed(const Elements &x) {
  using Function = decltype(function);
  Val result;
  if constexpr (std::invocable<Function, Val>)
    result = function(x.widened(0));
  else if constexpr (std::invocable<Function, Val, DType>)
    result = function(x.widened(0), x.dtype);
  else if constexpr (std::invocable<Function, Val, Val>)
    result = function(x.widened(0), x.widened(1));
  else
    result = function(x.widened(0), x.widened(1), x.dtype);
  return narrow(result, x.resultDType);
}

SmallVector<Value> widenAll(const Elements &x) {
  return llvm::map_to_vector(
      x.stored, [&](Val stored) { return widen(stored, x.dtype).value(); });
}

template <typename Op>
Val mathOp(const Elements &x) {
  Emitter &e = x.stored[0].emitter();
  SmallVector<Value> operands = widenAll(x);
  return narrow(e(e.create<Op>(TypeRange(operands[0].getType()), operands)),
                x.dtype);
}

template <typename Op>
Val rounding(const Elements &x) {
  return isFloat(x.dtype) ? mathOp<Op>(x) : x.stored[0];
}

Val mathCall(StringRef name, const Elements &x) {
  Emitter &e = x.stored[0].emitter();
  SmallVector<Value> operands = widenAll(x);
  return narrow(e.emit<MathCallOp>(operands[0].getType(), name, operands),
                x.dtype);
}

Val nextafter(const Elements &x) {
  return isNarrowFloat(x.dtype)
             ? nextNarrowFloat(x.stored[0], x.stored[1], x.dtype)
             : mathCall("nextafter", x);
}

Val where(const Elements &x) {
  return select(widen(x.stored[0], DType::Bool), x.stored[1], x.stored[2]);
}

Val convert(const Elements &x) {
  return castElement(x.stored[0], x.dtype, x.resultDType);
}

Val reinterpret(const Elements &x) {
  Val bits = x.stored[0];
  return bits.bitcast(storedType(x.resultDType, bits.type().getContext()));
}

/// LLVM's own float extremes are slower, as they order the zeros, and those of
/// LLVM 19 lose a NaN next to a zero in `f16`.
Val larger(Val a, Val b, DType dtype) {
  return isFloat(dtype) ? select(a != a, a, select(a > b, a, b))
                        : maximum(a, b, dtype);
}

Val smaller(Val a, Val b, DType dtype) {
  return isFloat(dtype) ? select(a != a, a, select(a < b, a, b))
                        : minimum(a, b, dtype);
}

Val negative(Val x) { return -x; }
Val subtract(Val a, Val b) { return a - b; }
Val divide(Val a, Val b) { return a / b; }
Val equal(Val a, Val b) { return a == b; }
Val notEqual(Val a, Val b) { return a != b; }
Val greater(Val a, Val b, DType dtype) { return less(b, a, dtype); }
Val greaterEqual(Val a, Val b, DType dtype) { return lessEqual(b, a, dtype); }
Val invert(Val x) { return ~x; }
Val bitwiseAnd(Val a, Val b) { return a & b; }
Val bitwiseOr(Val a, Val b) { return a | b; }
Val bitwiseXor(Val a, Val b) { return a ^ b; }

template <typename Op>
std::pair<StringRef, ScalarRule> rule(ScalarRule function) {
  return {Op::getOperationName(), function};
}

} // namespace

ScalarRule scalarRuleOf(OperationName name) {
  using X = const Elements &;
  static const llvm::StringMap<ScalarRule> rules = {
      rule<NegativeOp>(computed<negative>),
      rule<AbsOp>(computed<absolute>),
      rule<SignOp>(computed<sign>),
      rule<AddOp>(computed<add>),
      rule<SubtractOp>(computed<subtract>),
      rule<MultiplyOp>(computed<multiply>),
      rule<DivideOp>(computed<divide>),
      rule<FloorDivideOp>(computed<floorDivide>),
      rule<ModOp>(computed<mod>),
      rule<FmodOp>(computed<fmod>),
      rule<PowerOp>(computed<power>),
      rule<MaximumOp>(computed<larger>),
      rule<MinimumOp>(computed<smaller>),
      rule<CopysignOp>(mathOp<math::CopySignOp>),
      rule<NextafterOp>(nextafter),
      rule<GcdOp>(computed<gcd>),

      rule<FloorOp>(rounding<math::FloorOp>),
      rule<CeilOp>(rounding<math::CeilOp>),
      rule<TruncOp>(rounding<math::TruncOp>),
      rule<RintOp>(rounding<math::RoundEvenOp>),

      rule<SqrtOp>(mathOp<math::SqrtOp>),
      rule<CbrtOp>(mathOp<math::CbrtOp>),
      rule<ExpOp>(mathOp<math::ExpOp>),
      rule<Expm1Op>(mathOp<math::ExpM1Op>),
      rule<LogOp>(mathOp<math::LogOp>),
      rule<Log2Op>(mathOp<math::Log2Op>),
      rule<Log10Op>(mathOp<math::Log10Op>),
      rule<Log1pOp>(mathOp<math::Log1pOp>),
      rule<SinOp>(mathOp<math::SinOp>),
      rule<CosOp>(mathOp<math::CosOp>),
      rule<TanOp>(mathOp<math::TanOp>),
      rule<ArcsinOp>(mathOp<math::AsinOp>),
      rule<ArccosOp>(mathOp<math::AcosOp>),
      rule<ArctanOp>(mathOp<math::AtanOp>),
      rule<SinhOp>(mathOp<math::SinhOp>),
      rule<CoshOp>(mathOp<math::CoshOp>),
      rule<TanhOp>(mathOp<math::TanhOp>),
      rule<ArcsinhOp>(mathOp<math::AsinhOp>),
      rule<ArccoshOp>(mathOp<math::AcoshOp>),
      rule<ArctanhOp>(mathOp<math::AtanhOp>),
      rule<ErfOp>(mathOp<math::ErfOp>),
      rule<Arctan2Op>(mathOp<math::Atan2Op>),
      rule<ErfcOp>([](X x) { return mathCall("erfc", x); }),
      rule<ErfinvOp>([](X x) { return mathCall("erfinv", x); }),
      rule<GammaOp>([](X x) { return mathCall("tgamma", x); }),
      rule<GammalnOp>([](X x) { return mathCall("lgamma", x); }),
      rule<DigammaOp>([](X x) { return mathCall("digamma", x); }),
      rule<TrigammaOp>([](X x) { return mathCall("trigamma", x); }),
      rule<HypotOp>([](X x) { return mathCall("hypot", x); }),
      rule<LogGammaSlopeOp>(computed<sampling::logGammaSlope>),

      rule<EqualOp>(computed<equal>),
      rule<NotEqualOp>(computed<notEqual>),
      rule<LessOp>(computed<less>),
      rule<LessEqualOp>(computed<lessEqual>),
      rule<GreaterOp>(computed<greater>),
      rule<GreaterEqualOp>(computed<greaterEqual>),
      rule<InvertOp>(computed<invert>),
      rule<BitwiseAndOp>(computed<bitwiseAnd>),
      rule<BitwiseOrOp>(computed<bitwiseOr>),
      rule<BitwiseXorOp>(computed<bitwiseXor>),
      rule<LeftShiftOp>(computed<leftShift>),
      rule<RightShiftOp>(computed<rightShift>),

      rule<WhereOp>(where),
      rule<CastOp>(convert),
      rule<BitcastOp>(reinterpret),
  };
  return rules.lookup(name.getStringRef());
}

} // namespace mlarr::conversion
