#include "lowering/math/Functions.h"

#include <numbers>

namespace mlarr {

Val emitSinhOrCosh(MathEmitter &m, llvm::StringRef name, Val x) {
  // SLEEF overflows with e^|x|, although the result is half of that. This far
  // out, a step of 1 towards zero is exact and divides the result by e.
  Val large = abs(x) > (x.elementType().isF32() ? 88 : 709);
  Val result = m.library(name, select(large, x - m.copySign(1, x), x));
  return select(large, result * std::numbers::e, result);
}

Val emitAsinhOrAcosh(MathEmitter &m, llvm::StringRef name, Val x) {
  // SLEEF overflows with x^2. This far out both functions are log(2x), which is
  // twice their value at sqrt(x / 2).
  return m.repair(m.library(name, x), abs(x) > 0x1p60, [&] {
    return 2 * m.library(name, m.copySign(m.sqrt(abs(x) * 0.5), x));
  });
}

Val emitLog1p(MathEmitter &m, Val x) {
  // SLEEF drops the last bit of a denormal, and so the sign of the smallest.
  return select(abs(x) < 0x1p-60, x, m.library("log1p", x));
}

Val emitFmod(MathEmitter &m, Val x, Val y) {
  // SLEEF needs x / y to be finite. Reducing by multiples of y first is exact,
  // and a multiple that overflows changes nothing.
  double step = x.elementType().isF32() ? 0x1p100 : 0x1p900;
  auto fmod = [&](Val a, Val b) { return m.library("fmod", {a, b}, ""); };
  Val multiple = y * step;
  Val reduced = m.repair(x, abs(x) > abs(multiple), [&] {
    return fmod(fmod(x, multiple * step), multiple);
  });
  return fmod(reduced, y);
}

Val emitLgammaF64(MathEmitter &m, Val x) {
  // SLEEF overflows with x log(x), a little before the result does.
  return m.repair(m.library("lgamma", x), x > 1e300,
                  [&] { return x * (m.library("log", x) - 1); });
}

Val emitTgammaF64(MathEmitter &m, Val x) {
  // SLEEF gives +0 once gamma(1 - x) overflows. Legendre's duplication formula
  // halves the argument.
  return m.repair(m.library("tgamma", x), x < -170, [&] {
    Val half = x * 0.5;
    Val first = m.library("tgamma", half);
    Val second = m.library("tgamma", half + 0.5);
    Val result =
        first * second * std::numbers::inv_sqrtpi * m.library("exp2", x - 1);
    Val positive = half - m.floor(half) < 0.5;
    return select(positive, abs(result), -abs(result));
  });
}

} // namespace mlarr
