// The polynomials are minimax fits for the relative error of the function, with
// each coefficient rounded to f32 before the higher ones were fitted.

#include "lowering/math/Functions.h"

#include <numbers>

namespace mlarr {
namespace {

constexpr int kFractionBits = 23;
constexpr int kExponentBias = 127;

/// Adding this rounds to an integer and leaves it in the sum's lowest bits.
constexpr double kRounder = 0x1.8p23;

/// ln 2 in two parts; the first has so few bits that its multiples are exact.
constexpr double kLn2High = 0x1.62e4p-1;
constexpr double kLn2Low = std::numbers::ln2 - kLn2High;

Val bitsOf(Val x) { return x.bitcast(x.emitter().builder.getI32Type()); }
Val floatOf(Val x) { return x.bitcast(x.emitter().builder.getF32Type()); }

/// e^x = (1 + excess) * 2^n.
struct SplitExp {
  Val excess;
  /// The lowest ten bits hold n plus the bias that was asked for.
  Val exponent;
};

SplitExp splitExp(MathEmitter &m, Val x, int bias) {
  Val rounded = m.mulAdd(x, std::numbers::log2e, kRounder + bias);
  Val n = rounded - (kRounder + bias);
  Val r = m.mulAdd(n, -kLn2Low, m.mulAdd(n, -kLn2High, x));
  // (e^r - 1 - r) / r^2 for |r| <= ln(2) / 2.
  // Two halves side by side make a shorter chain than Horner's rule.
  Val square = r * r, low = m.polynomial(r, {0.49999994, 0.166665211});
  Val high = m.mulAdd(square, 0.00138207432,
                      m.polynomial(r, {0.0416682661, 0.0083686756}));
  return {m.mulAdd(square, m.mulAdd(square, high, low), r), bitsOf(rounded)};
}

/// For arguments whose result is a normal number.
Val boundedExp(MathEmitter &m, Val x) {
  auto [excess, exponent] = splitExp(m, x, 0);
  return floatOf(bitsOf(excess + 1) + (exponent << kFractionBits));
}

} // namespace

Val emitExpF32(MathEmitter &m, Val x) {
  // Masked logits are common, and a product that underflows is slow on Intel.
  Val vanishes = x < -104;
  Val bounded = select(vanishes, 0, select(x > 89, 89, x));
  // Two factors reach both the denormals and the largest numbers.
  auto [excess, exponent] = splitExp(m, bounded, 2 * kExponentBias);
  Val half = exponent >> 1;
  Val first = floatOf(half << kFractionBits);
  Val second = floatOf((exponent - half) << kFractionBits);
  return m.mulAdd(excess, first, first) * select(vanishes, 0, second);
}

Val emitTanhF32(MathEmitter &m, Val x) {
  Val a = abs(x), square = x * x;
  // (tanh(a) / a - 1) / a^2 for a <= 0.625.
  Val tail = m.polynomial(square, {-0.333332837, 0.133314863, -0.0537431724,
                                   0.0206497088, -0.00571620278});
  Val nearZero = m.mulAdd(tail * square, a, a);

  Val bounded = select(a < 10, a, 10);
  Val nearOne = 1 - 2 / (boundedExp(m, bounded + bounded) + 1);
  return m.copySign(select(a >= 0.625, nearOne, nearZero), x);
}

Val emitErfF32(MathEmitter &m, Val x) {
  Val a = abs(x);
  // erf(a) / a - 1 for a <= 1.
  Val tail =
      m.polynomial(x * x, {0.128379166, -0.37612626, 0.112835787, -0.0268533472,
                           0.0051871622, -0.00079978531, 7.80690316e-05});
  // log(erfc(a)) for 1 <= a <= 4, fitted for the error of erf.
  Val logErfc = m.polynomial(select(a < 4, a, 4) - 1,
                             {-1.84960556, -2.63895988, -0.843218088,
                              -0.0410471484, 0.00904631894, -0.00115696806});
  Val nearOne = 1 - boundedExp(m, logErfc);
  return m.copySign(select(a >= 1, nearOne, m.mulAdd(tail, a, a)), x);
}

Val emitLogF32(MathEmitter &m, Val x) {
  constexpr int kSqrtHalfBits = 0x3f3504f3;
  Val denormal = x < 0x1p-126;
  Val bits = bitsOf(select(denormal, x * 0x1p23, x));
  // x = (1 + f) * 2^n, with 1 + f between sqrt(1/2) and sqrt(2).
  Val exponent = (bits - kSqrtHalfBits) >> kFractionBits;
  Val f = floatOf(bits - (exponent << kFractionBits)) - 1;
  Val n = select(denormal, exponent - 23, exponent).to(x.elementType());
  // (log(1 + f) - f) / f^2.
  Val tail = m.polynomial(f, {-0.499999881, 0.333333254, -0.250016004, 0.20002,
                              -0.166087627, 0.14181219, -0.132446885,
                              0.129084989, -0.0762286186});
  Val result = m.mulAdd(n, kLn2High, m.mulAdd(f * f, tail, n * kLn2Low) + f);
  Val special = select(x == 0, -kInfinity, select(x < 0, kNaN, x));
  return select((x > 0) & (x < kInfinity), result, special);
}

} // namespace mlarr
