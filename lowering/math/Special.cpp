#include "lowering/math/Functions.h"

#include <array>
#include <numbers>

namespace mlarr {
namespace {

using std::numbers::pi;

/// The polygamma functions move their argument this far up by their recurrence,
/// to where the asymptotic series reaches the precision of f64.
constexpr int kRecurrenceSteps = 10;

/// The Bernoulli numbers B2, B4, ...
constexpr std::array kBernoulli = {1.0 / 6,   -1.0 / 30,    1.0 / 42,
                                   -1.0 / 30, 5.0 / 66,     -691.0 / 2730,
                                   7.0 / 6,   -3617.0 / 510};

/// The positive root of digamma, in two parts.
constexpr double kRoot = 1.4616321449683622;
constexpr double kRootLow = 9.549995429965697e-17;

/// digamma(y) = log(y) - p(1 / y) for large y. These are the coefficients of
/// (p(u) - p(u0)) / (u - u0), by synthetic division.
llvm::SmallVector<double> digammaSeriesSlope(double u0) {
  llvm::SmallVector<double> slope = {0.5};
  for (auto [i, bernoulli] : llvm::enumerate(kBernoulli))
    slope.append({bernoulli / (2 * (i + 1)), 0});
  slope.pop_back();
  for (size_t i = slope.size() - 1; i > 0; --i)
    slope[i - 1] += u0 * slope[i];
  return slope;
}

/// Sums digamma(x) - digamma(root) term by term. All terms have the sign of
/// x - root, so nothing cancels, not even next to the root.
Val positiveDigamma(MathEmitter &m, Val x) {
  Val distance = x - kRoot - kRootLow;
  auto weight = [](int k) -> double {
    return 1 / (k + (kRootLow + 0.0L) + kRoot);
  };
  double u0 = weight(kRecurrenceSteps);
  Val u = 1 / (x + kRecurrenceSteps);
  Val scaled = distance * u0;
  Val sum = m.mulAdd(scaled * u, m.polynomial(u, digammaSeriesSlope(u0)),
                     m.library("log1p", scaled));
  // What each addition rounds away.
  Val lost = m.constant(x.type(), 0);
  for (int k = kRecurrenceSteps - 1; k > 0; --k) {
    Val term = distance * weight(k) / (x + k);
    Val next = sum + term;
    lost = lost + (term - (next - sum));
    sum = next;
  }
  Val result = sum + (distance * weight(0) / x + lost);
  return select(x == kInfinity, x, result);
}

Val positiveTrigamma(MathEmitter &m, Val x) {
  Val y = x + kRecurrenceSteps;
  Val u = 1 / y;
  Val series = m.mulAdd(u, m.polynomial(u * u, kBernoulli), 0.5);
  Val sum = m.mulAdd(u * u, series, u);
  Val terms = m.constant(x.type(), 0);
  for (int k = kRecurrenceSteps - 1; k > 0; --k)
    terms = terms + 1 / ((x + k) * (x + k));
  // x * x could be denormal where its reciprocal is still finite.
  return sum + terms + 1 / x / x;
}

/// erfinv(x) / x within 6e-9, for |x| < 1 in f64. The two minimax fits are in
/// w = -log(1 - x^2), which straightens the poles.
Val erfinvRatio(MathEmitter &m, Val x) {
  Val w = -m.library("log", (1 - x) * (1 + x), "u35");
  Val centre = m.polynomial(
      w - 3, {1.623542014844, 0.2416304073663, -5.738193565421e-3,
              -8.361927153337e-4, 1.951276122184e-4, -1.270882730392e-5,
              -1.775827038682e-6, 4.484222492187e-7, -1.833581369809e-8,
              -5.473590642014e-9, 6.255211855396e-10});
  return m.repair(centre, w > 6, [&] {
    return m.polynomial(m.sqrt(w) - 4, {3.839783798393, 1.009493196916,
                                        1.259801866397e-3, -8.683478811298e-4,
                                        3.212021720005e-4, -1.200208973152e-4,
                                        5.533725009355e-5, -2.933904296352e-5,
                                        1.860259002624e-5, -1.131141535433e-5,
                                        3.460020214085e-6, 5.112167469222e-7,
                                        -6.068439015763e-7, 1.087108205416e-7});
  });
}

/// One step of Halley's method for erf(y) = a, which cubes the error of y.
Val refineErfinv(MathEmitter &m, Val a, Val y) {
  Val fromErf = m.library("erf", y) - a;
  Val fromErfc = (1 - a) - m.library("erfc", y, "u15");
  Val step = select(a < 0.5, fromErf, fromErfc) * m.library("exp", y * y) *
             (0.5 / std::numbers::inv_sqrtpi);
  return y - step / m.mulAdd(y, step, 1);
}

} // namespace

Val emitErfinv(MathEmitter &m, Val x) {
  Val a = abs(x).to(m.builder.getF64Type());
  Val y = a * erfinvRatio(m, a);
  if (x.elementType().isF64())
    y = refineErfinv(m, a, y);
  return m.copySign(select(abs(x) == 1, kInfinity, y.to(x.elementType())), x);
}

Val emitDigammaF64(MathEmitter &m, Val x) {
  Val negative = x < 0;
  // The two sides of a pole disagree, and MXNet takes the positive one.
  Val direct =
      select(x == 0, kInfinity, positiveDigamma(m, select(negative, 1 - x, x)));
  return m.repair(direct, negative, [&] {
    Val offset = x - m.roundEven(x);
    Val cosine = m.library("cospi", offset, "u05");
    Val sine = m.library("sinpi", offset, "u05");
    // The sine of the tiniest arguments is denormal, and has lost bits.
    Val pole = select(abs(offset) < 0x1p-30, 1 / offset, pi * cosine / sine);
    return select(offset == 0, kInfinity, direct - pole);
  });
}

Val emitTrigammaF64(MathEmitter &m, Val x) {
  Val negative = x < 0;
  Val direct = positiveTrigamma(m, select(negative, 1 - x, x));
  return m.repair(direct, negative, [&] {
    Val sine = m.library("sinpi", x - m.roundEven(x), "u05");
    return pi * pi / sine / sine - direct;
  });
}

} // namespace mlarr
