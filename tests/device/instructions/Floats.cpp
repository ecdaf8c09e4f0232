// Float arithmetic. The .approx instructions are more exact here than on a GPU.

#include "tests/device/instructions/Numbers.h"
#include "tests/device/machine/Thread.h"
#include "tests/device/ptx/Statement.h"

#include <cfenv>
#include <cmath>

namespace device {
namespace {

/// The usual case: f32 or f64, to nearest, with no modifier.
template <typename T, typename Formula>
void runPlain(Thread &thread, const Instruction &i) {
  using Bits = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
  auto read = [&](int n) { return std::bit_cast<T>(Bits(thread.r[i.at[n]])); };
  T result = Formula()(read(1), read(2), read(3));
  thread.r[i.at[0]] = sizeof(T) == 4 && std::isnan(result)
                          ? 0x7fffffff
                          : std::bit_cast<Bits>(result);
}

template <typename T, typename Formula>
double evaluate(const double (&operands)[3], Rounding rounding) {
  constexpr int modes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
  // Volatile keeps the arithmetic between the changes of mode.
  volatile T a = operands[0], b = operands[1], c = operands[2];
  if (rounding == Rounding::Nearest)
    return Formula()(T(a), T(b), T(c));
  std::fesetround(modes[int(rounding)]);
  volatile T result = Formula()(T(a), T(b), T(c));
  std::fesetround(FE_TONEAREST);
  return result;
}

template <typename Formula>
void runGeneral(Thread &thread, const Instruction &i) {
  uint64_t packed = 0;
  for (unsigned shift = 0; shift < i.type.bytes() * 8; shift += i.type.bits) {
    double operands[3];
    for (int n = 0; n < 3; ++n) {
      double value = decode(i.type, thread.r[i.at[n + 1]] >> shift);
      operands[n] = i.flushes ? flush(i.type, value) : value;
    }
    double result = i.type == f32
                        ? evaluate<float, Formula>(operands, i.rounding)
                        : evaluate<double, Formula>(operands, i.rounding);
    if (i.flushes)
      result = flush(i.type, result);
    packed |= encode(i.type, i.saturates ? saturate(result) : result) << shift;
  }
  thread.r[i.at[0]] = packed;
}

template <typename Formula>
bool defineFloat(Statement &s, unsigned inputs, Formula) {
  s.expectScalars(inputs + 1);
  Instruction &i = s.instruction;
  if (i.flushes || i.saturates || i.rounding != Rounding::Nearest ||
      i.type.bits == 16)
    i.run = runGeneral<Formula>;
  else
    i.run =
        i.type == f32 ? runPlain<float, Formula> : runPlain<double, Formula>;
  return true;
}

/// rcp and rsqrt with .approx.ftz.f64 read and write only the upper word.
void runCoarse(Thread &thread, const Instruction &i) {
  constexpr uint64_t upper = ~uint64_t(0) << 32;
  double whole = decode(f64, thread.r[i.at[1]]);
  double value = flush(f64, decode(f64, thread.r[i.at[1]] & upper));
  double result = flush(f64, 1 / (i.mode ? std::sqrt(value) : value));
  thread.r[i.at[0]] = std::isnan(whole) || std::isnan(result)
                          ? 0x7fffffff00000000
                          : encode(f64, result) & upper;
}

/// -0 is less than +0.
template <bool isMax, bool keepsNan>
struct Extreme {
  template <typename T>
  T operator()(T a, T b, T) const {
    if (std::isnan(a) || std::isnan(b))
      return keepsNan ? a + b : std::isnan(a) ? b : a;
    bool isLess = a < b || (a == b && std::signbit(a));
    return isLess != isMax ? a : b;
  }
};

bool decodeApproximation(Statement &s) {
  std::string_view op = s.opcode;
  Instruction &i = s.instruction;
  if (i.type == f64 && i.flushes && (op == "rcp" || op == "rsqrt")) {
    s.expectScalars(2);
    i.mode = op == "rsqrt";
    i.run = runCoarse;
    return true;
  }
  if (op == "div")
    return defineFloat(s, 2, [](auto a, auto b, auto) {
      // It multiplies by a reciprocal that is never subnormal.
      return std::abs(b) > 0x1p126 ? a * (1 / b * 0) : a / b;
    });
  if (op == "rcp")
    return defineFloat(s, 1, [](auto a, auto, auto) { return 1 / a; });
  if (op == "sqrt")
    return defineFloat(s, 1, [](auto a, auto, auto) { return std::sqrt(a); });
  if (op == "rsqrt")
    return defineFloat(s, 1,
                       [](double a, auto, auto) { return 1 / std::sqrt(a); });
  if (op == "ex2")
    return defineFloat(s, 1, [](auto a, auto, auto) { return std::exp2(a); });
  if (op == "lg2")
    return defineFloat(s, 1, [](auto a, auto, auto) { return std::log2(a); });
  if (op == "sin")
    return defineFloat(s, 1, [](auto a, auto, auto) { return std::sin(a); });
  if (op == "cos")
    return defineFloat(s, 1, [](auto a, auto, auto) { return std::cos(a); });
  if (op == "tanh")
    return defineFloat(s, 1, [](auto a, auto, auto) { return std::tanh(a); });
  return false;
}

} // namespace

bool decodeFloat(Statement &s) {
  std::string_view op = s.opcode;
  Instruction &i = s.instruction;
  i.type = s.takeType();
  i.flushes = s.take("ftz");
  i.saturates = s.take("sat");
  if (s.take("approx"))
    return decodeApproximation(s);
  if (op == "min")
    return s.take("NaN") ? defineFloat(s, 2, Extreme<false, true>())
                         : defineFloat(s, 2, Extreme<false, false>());
  if (op == "max")
    return s.take("NaN") ? defineFloat(s, 2, Extreme<true, true>())
                         : defineFloat(s, 2, Extreme<true, false>());
  if (op == "abs")
    return defineFloat(s, 1, [](auto a, auto, auto) { return std::abs(a); });
  if (op == "neg")
    return defineFloat(s, 1, [](auto a, auto, auto) { return -a; });
  if (op == "copysign")
    return defineFloat(
        s, 2, [](auto a, auto b, auto) { return std::copysign(b, a); });

  std::optional<Rounding> rounding = s.takeRounding();
  i.rounding = rounding.value_or(Rounding::Nearest);
  if (i.rounding == Rounding::NearestAway)
    return false;
  if (op == "add")
    return defineFloat(s, 2, [](auto a, auto b, auto) { return a + b; });
  if (op == "sub")
    return defineFloat(s, 2, [](auto a, auto b, auto) { return a - b; });
  if (op == "mul")
    return defineFloat(s, 2, [](auto a, auto b, auto) { return a * b; });
  if (op == "div" && (rounding || s.take("full")))
    return defineFloat(s, 2, [](auto a, auto b, auto) { return a / b; });
  if (!rounding)
    return false;
  if (op == "fma" || op == "mad")
    return defineFloat(
        s, 3, [](auto a, auto b, auto c) { return std::fma(a, b, c); });
  if (op == "rcp")
    return defineFloat(s, 1, [](auto a, auto, auto) { return 1 / a; });
  if (op == "sqrt")
    return defineFloat(s, 1, [](auto a, auto, auto) { return std::sqrt(a); });
  return false;
}

} // namespace device
