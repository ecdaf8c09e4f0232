// Gamma variates x, and the slope of log x in alpha at a fixed quantile. That
// is the slope of the upper tail's probability, over x times the density.

#include "dialect/ir/Dialect.h"
#include "lowering/linalg/random/Samplers.h"

using namespace mlir;

namespace mlarr::sampling {
namespace {

/// The series and the fraction take about sqrt(alpha) steps. From here on, the
/// expansion in 1 / alpha is good to ten digits.
constexpr double kLargeAlpha = 1e4;

/// The power series of the lower tail, term by term. Needs x <= alpha + 1.
Val slopeBySeries(Val alpha, Val x, Val logX, Val digammaOfNext) {
  Val one = x.emitter().constant(x.type(), 1), gap = digammaOfNext - logX;
  Val total = repeat({gap, one, gap, alpha + 1}, [&](Vals s) {
    Val divisor = s[3], term = s[1] * x / divisor, factor = s[2] + 1 / divisor;
    return Pass{term > 1e-18,
                {s[0] + term * factor, term, factor, divisor + 1}};
  })[0];
  return total / alpha;
}

/// Legendre's continued fraction for the upper tail, from its far end, together
/// with its slope in alpha. Needs x > alpha + 1.
Val slopeByFraction(Val alpha, Val x, Val logX, Val digamma) {
  Val depth = floor(16 + 90 / x + 3 * sqrt(alpha));
  auto denominator = [&](Val n) { return x - alpha + 2 * n + 1; };
  Val minusOne = x.emitter().constant(x.type(), -1);
  Vals fraction = repeat({denominator(depth), minusOne, depth}, [&](Vals s) {
    Val n = s[2], inverse = 1 / s[0], ratio = n * (alpha - n) * inverse;
    return Pass{
        n > 1,
        {denominator(n - 1) + ratio, (n - ratio * s[1]) * inverse - 1, n - 1}};
  });
  return (logX - digamma - fraction[1] / fraction[0]) / fraction[0];
}

/// The slope h solves x h' + (alpha - x) h = digamma(alpha) - log x. This is
/// its expansion in 1 / alpha, with y = log(x / alpha) small as for any draw.
Val slopeByExpansion(Val alpha, Val logX) {
  Val y = logX - log(alpha), r = 1 / alpha;
  Val leading = select(y == 0, 1, y / expm1(y));
  return r * (leading * (1 + r * (1. / 6 - y * y / 180)) + r * r / 60);
}

} // namespace

/// The method of Marsaglia and Tsang (2000).
Val logGamma(Generator generator, Val alpha) {
  Emitter &e = alpha.emitter();
  Val isSmall = alpha < 1;
  Val d = select(isSmall, abs(alpha) + 1, alpha) - 1. / 3, c = 1 / sqrt(9 * d);
  Val logCube = generator.repeat({alpha}, [&](Vals) {
    Val z = generator.normal(), u = generator.uniform();
    // NaN outside the support, which the squeeze does not reach.
    Val w = 3 * log1p(c * z), square = z * z;
    Val isInside = u < 1 - 0.0331 * square * square;
    Val accepted = e.choose(
        isInside, [&] { return Vals{isInside}; },
        [&] { return Vals{log(u) < 0.5 * square + d * (w - expm1(w))}; })[0];
    return Pass{~accepted, {w}};
  })[0];
  Val result = log(d) + logCube;
  // A variate for alpha + 1, times u^(1 / alpha), is one for alpha.
  result = generator.finishWith(
      isSmall, [&](Generator g) { return result + log(g.uniform()) / alpha; },
      [&](Generator) { return result; });
  return select(alpha > 0, result, NAN);
}

Val logGammaSlope(Val narrowAlpha, Val logSample) {
  Emitter &e = logSample.emitter();
  Type f64 = e.builder.getF64Type();
  Val alpha = select(narrowAlpha > 0, narrowAlpha, NAN).to(f64);
  Val logX = logSample.to(f64);
  auto byTail = [&] {
    Val x = exp(logX);
    Val next =
        e.emit<MathCallOp>(f64, "digamma", ValueRange{(alpha + 1).value()});
    return e.choose(
        x > alpha + 1,
        [&] { return Vals{slopeByFraction(alpha, x, logX, next - 1 / alpha)}; },
        [&] { return Vals{slopeBySeries(alpha, x, logX, next)}; });
  };
  Vals slope = e.choose(alpha < kLargeAlpha, byTail,
                        [&] { return Vals{slopeByExpansion(alpha, logX)}; });
  return slope[0].to(logSample.type());
}

} // namespace mlarr::sampling
