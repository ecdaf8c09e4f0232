// Smooth functions of one float. `trigamma` has no rule.
#include "dialect/derivatives/Vjp.h"

#include <numbers>

using namespace mlir;

namespace mlarr {
namespace {

constexpr double kErfSlopeAtZero = 2 * std::numbers::inv_sqrtpi;

/// The cotangent `g` of `y = f(x)`, all in `f32` or wider. A rule in terms of
/// `y` lets the backward pass drop `x`.
struct Point {
  Expr g, x, y;
};

template <typename Op, typename Rule>
void defChain(MLIRContext &context, Rule) {
  defVjp<Op>(context, [](const Vjp &v) -> Grads {
    return {Rule()(
        {widened(v.cotangent()), widened(v.input()), widened(v.result())})};
  });
}

/// 1 - x², without cancellation near 1.
Expr oneMinusSquare(Expr x) { return (1 - x) * (1 + x); }

} // namespace

void defineFunctionVjps(MLIRContext &c) {
  using std::numbers::ln10, std::numbers::ln2;

  defChain<SqrtOp>(c, [](Point p) { return p.g / (2 * p.y); });
  defChain<CbrtOp>(c, [](Point p) { return p.g / (3 * p.y * p.y); });
  defChain<ExpOp>(c, [](Point p) { return p.g * p.y; });
  // y + 1 would cancel for negative x.
  defChain<Expm1Op>(c, [](Point p) { return p.g * exp(p.x); });
  defChain<LogOp>(c, [](Point p) { return p.g / p.x; });
  defChain<Log2Op>(c, [](Point p) { return p.g / (p.x * ln2); });
  defChain<Log10Op>(c, [](Point p) { return p.g / (p.x * ln10); });
  defChain<Log1pOp>(c, [](Point p) { return p.g / (1 + p.x); });

  defChain<SinOp>(c, [](Point p) { return p.g * apply<CosOp>(p.x); });
  defChain<CosOp>(c, [](Point p) { return -p.g * apply<SinOp>(p.x); });
  defChain<TanOp>(c, [](Point p) { return p.g * (1 + p.y * p.y); });
  defChain<ArcsinOp>(c,
                     [](Point p) { return p.g / sqrt(oneMinusSquare(p.x)); });
  defChain<ArccosOp>(c,
                     [](Point p) { return -p.g / sqrt(oneMinusSquare(p.x)); });
  defChain<ArctanOp>(c, [](Point p) { return p.g / (1 + p.x * p.x); });

  defChain<SinhOp>(c, [](Point p) { return p.g * apply<CoshOp>(p.x); });
  defChain<CoshOp>(c, [](Point p) { return p.g * apply<SinhOp>(p.x); });
  defChain<TanhOp>(c, [](Point p) { return p.g * oneMinusSquare(p.y); });
  // These two avoid x², which overflows long before the slope underflows.
  defChain<ArcsinhOp>(
      c, [](Point p) { return p.g / apply<HypotOp>(p.x, p.x.constant(1)); });
  defChain<ArccoshOp>(
      c, [](Point p) { return p.g / (sqrt(p.x - 1) * sqrt(p.x + 1)); });
  defChain<ArctanhOp>(c, [](Point p) { return p.g / oneMinusSquare(p.x); });

  defChain<ErfOp>(
      c, [](Point p) { return p.g * kErfSlopeAtZero * exp(-p.x * p.x); });
  defChain<ErfcOp>(
      c, [](Point p) { return p.g * -kErfSlopeAtZero * exp(-p.x * p.x); });
  defChain<ErfinvOp>(
      c, [](Point p) { return p.g / kErfSlopeAtZero * exp(p.y * p.y); });
  defChain<GammaOp>(c,
                    [](Point p) { return p.g * p.y * apply<DigammaOp>(p.x); });
  defChain<GammalnOp>(c, [](Point p) { return p.g * apply<DigammaOp>(p.x); });
  defChain<DigammaOp>(c, [](Point p) { return p.g * apply<TrigammaOp>(p.x); });

  defChain<SigmoidOp>(c, [](Point p) { return p.g * p.y * (1 - p.y); });
  // sigmoid(x) is 1 - exp(-y).
  defChain<SoftreluOp>(c, [](Point p) { return -p.g * apply<Expm1Op>(-p.y); });
}

} // namespace mlarr
