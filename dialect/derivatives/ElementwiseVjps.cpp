// Arithmetic, selection and conversion. Integers and bools have gradients too.
#include "dialect/derivatives/Vjp.h"

#include <limits>

using namespace mlir;

namespace mlarr {
namespace {

/// The cotangent `g` of `y = f(a, b)`, all as floats of 32 bits or more.
struct Pair {
  explicit Pair(const Vjp &v)
      : g(asWideFloat(v.cotangent())), a(asWideFloat(v.input(0))),
        b(asWideFloat(v.input(1))), y(asWideFloat(v.result())) {}

  Expr g, a, b, y;
};

Grads route(Expr toFirst, Expr g) {
  return {where(toFirst, g, 0), where(toFirst, 0, g)};
}

Expr oneIfZero(Expr x) { return where(isEqual(x, 0), 1, x); }

/// b * a^(b - 1), which is 0 for b = 0 even where 1 / a overflows.
Expr powerSlope(Expr a, Expr b) {
  if (std::optional<double> exponent = uniformValue(b)) {
    if (*exponent == 0)
      return b;
    return b * apply<PowerOp>(a, a.constant(*exponent - 1));
  }
  double tiny = a.dtype() == DType::Float32
                    ? std::numeric_limits<float>::min()
                    : std::numeric_limits<double>::min();
  // Only there is the base replaced, so mixed derivatives hold elsewhere.
  Expr singular = isEqual(b, 0) & ~(abs(a) >= tiny);
  return b * apply<PowerOp>(where(singular, 1, a), b - 1);
}

Grads powerVjp(const Vjp &v) {
  auto [g, a, b, y] = Pair(v);
  Grads grads(2);
  if (v.wanted[0])
    grads[0] = g * powerSlope(a, b);
  // 0^b is flat in b, although log(0) is infinite.
  if (v.wanted[1])
    grads[1] = g * y * log(where(isEqual(a, 0) & (b >= 0), 1, a));
  return grads;
}

} // namespace

void defineElementwiseVjps(MLIRContext &c) {
  defVjp<WatchOp>(c, [](const Vjp &v) { return Grads{v.cotangent()}; });
  defVjp<NegativeOp>(c, [](const Vjp &v) { return Grads{-v.cotangent()}; });
  defVjp<AddOp>(
      c, [](const Vjp &v) { return Grads{v.cotangent(), v.cotangent()}; });
  defVjp<SubtractOp>(
      c, [](const Vjp &v) { return Grads{v.cotangent(), -v.cotangent()}; });
  defVjp<MultiplyOp>(c, [](const Vjp &v) {
    Expr g = widened(v.cotangent());
    return Grads{g * widened(v.input(1)), g * widened(v.input(0))};
  });
  defVjp<DivideOp>(c, [](const Vjp &v) {
    auto [g, a, b, y] = Pair(v);
    Expr scaled = g / b;
    return Grads{scaled, -scaled * y};
  });
  defVjp<PowerOp>(c, [](const Vjp &v) { return powerVjp(v); });

  // A remainder is a - quotient * b, with a quotient that is locally constant.
  // On integers it jumps at every step, and as in MXNet has no gradient.
  auto onFloats = [](auto op, unsigned) { return hasFloats(op); };
  defVjp<ModOp>(
      c,
      [](const Vjp &v) {
        auto [g, a, b, y] = Pair(v);
        return Grads{v.cotangent(), -g * apply<FloorDivideOp>(a, b)};
      },
      onFloats);
  defVjp<FmodOp>(
      c,
      [](const Vjp &v) {
        auto [g, a, b, y] = Pair(v);
        return Grads{v.cotangent(), -g * apply<RintOp>((a - y) / b)};
      },
      onFloats);

  // These five have a gradient of 0 at the origin.
  defVjp<AbsOp>(c, [](const Vjp &v) {
    return Grads{v.cotangent() * apply<SignOp>(v.input())};
  });
  defVjp<ReluOp>(c, [](const Vjp &v) {
    return Grads{where(v.result() > 0, v.cotangent(), 0)};
  });
  defVjp<CopysignOp>(
      c,
      [](const Vjp &v) {
        Expr flip = apply<SignOp>(v.input()) * apply<SignOp>(v.result());
        return Grads{v.cotangent() * flip};
      },
      [](CopysignOp, unsigned position) { return position == 0; });
  defVjp<HypotOp>(c, [](const Vjp &v) {
    auto [g, a, b, y] = Pair(v);
    Expr length = oneIfZero(y);
    return Grads{g * (a / length), g * (b / length)};
  });
  defVjp<Arctan2Op>(c, [](const Vjp &v) {
    auto [g, a, b, y] = Pair(v);
    // Dividing twice avoids a² + b², which overflows and underflows.
    Expr length = oneIfZero(apply<HypotOp>(a, b));
    return Grads{g * (b / length / length), -g * (a / length / length)};
  });

  // A tie goes to the first operand, and a NaN wins as it does in the result.
  defVjp<MaximumOp>(c, [](const Vjp &v) {
    return route((v.input(0) >= v.input(1)) | isNan(v.input(0)), v.cotangent());
  });
  defVjp<MinimumOp>(c, [](const Vjp &v) {
    return route((v.input(0) <= v.input(1)) | isNan(v.input(0)), v.cotangent());
  });

  defVjp<WhereOp>(
      c,
      [](const Vjp &v) {
        Grads branches = route(v.input(0), v.cotangent());
        return Grads{Expr(), branches[0], branches[1]};
      },
      [](WhereOp, unsigned position) { return position != 0; });
  defVjp<CastOp>(
      c, [](const Vjp &v) { return Grads{v.cotangent()}; },
      [](CastOp op, unsigned) {
        return hasFloats(op) || !hasFloats(op.getInput());
      });
}

} // namespace mlarr
