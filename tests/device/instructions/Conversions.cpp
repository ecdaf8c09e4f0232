// cvt and cvta.

#include "tests/device/instructions/Numbers.h"
#include "tests/device/machine/Thread.h"
#include "tests/device/ptx/Statement.h"

#include <algorithm>
#include <cmath>

namespace device {
namespace {

/// A long double holds every 64-bit integer.
uint64_t clampTo(Type type, long double value) {
  long double count = std::ldexp(1.0L, type.bits - type.isSigned());
  value = std::clamp(value, type.isSigned() ? -count : 0, count - 1);
  return value < 0 ? uint64_t(int64_t(value)) : uint64_t(value);
}

double roundToInteger(double value, Rounding rounding) {
  return rounding == Rounding::Nearest ? std::nearbyint(value)
         : rounding == Rounding::Zero  ? std::trunc(value)
         : rounding == Rounding::Down  ? std::floor(value)
                                       : std::ceil(value);
}

/// The mode says whether to round to a whole number.
double readFloat(Thread &thread, const Instruction &i, unsigned operand) {
  double value = decode(i.source, thread.r[i.at[operand]]);
  if (i.flushes && i.source == f32)
    value = flush(f32, value);
  return i.mode ? roundToInteger(value, i.rounding) : value;
}

void integerToInteger(Thread &thread, const Instruction &i) {
  thread.r[i.at[0]] = i.type.extend(i.source.extend(thread.r[i.at[1]]));
}

void integerToFloat(Thread &thread, const Instruction &i) {
  uint64_t value = i.source.extend(thread.r[i.at[1]]);
  bool negative = i.source.isSigned() && int64_t(value) < 0;
  thread.r[i.at[0]] =
      encode(i.type, negative, negative ? -value : value, 0, i.rounding);
}

void floatToInteger(Thread &thread, const Instruction &i) {
  double value = readFloat(thread, i, 1);
  // NaN gives 0, but only the top bit if either type has 64 bits.
  uint64_t forNan = i.source.bits == 64 || i.type.bits == 64
                        ? i.type.extend(uint64_t(1) << (i.type.bits - 1))
                        : 0;
  thread.r[i.at[0]] = std::isnan(value) ? forNan : clampTo(i.type, value);
}

/// The first of two operands goes to the upper half.
void floatToFloat(Thread &thread, const Instruction &i) {
  uint64_t packed = 0;
  for (unsigned lane = 0; lane < i.type.lanes; ++lane) {
    double value = readFloat(thread, i, lane + 1);
    uint64_t bits =
        encode(i.type, i.saturates ? saturate(value) : value, i.rounding);
    if (i.flushes && i.type == f32)
      bits = encode(f32, flush(f32, decode(f32, bits)));
    packed = packed << 16 | bits;
  }
  thread.r[i.at[0]] = packed;
}

void decodeValueConversion(Statement &s) {
  Instruction &i = s.instruction;
  i.type = s.takeType();
  i.source = s.takeType();
  s.expectScalars(1 + i.type.lanes);
  if (!i.source.isFloat()) {
    i.run = i.type.isFloat() ? integerToFloat : integerToInteger;
    if (i.type.isFloat())
      i.rounding = Rounding(s.requireOneOf({"rn", "rz", "rm", "rp"}));
    return;
  }
  i.flushes = s.take("ftz");
  i.saturates = s.take("sat");
  i.run = i.type.isFloat() ? floatToFloat : floatToInteger;
  if (auto whole = s.takeOneOf({"rni", "rzi", "rmi", "rpi"})) {
    i.mode = true;
    i.rounding = Rounding(*whole);
  } else if (i.type.isFloat()) {
    i.rounding = s.takeRounding().value_or(Rounding::Nearest);
  } else {
    s.refuse();
  }
}

void decodeAddressConversion(Statement &s) {
  Instruction &i = s.instruction;
  s.expectScalars(2);
  i.type = s.takeType();
  uint64_t window = windowOf(s.takeSpace());
  i.offsets[0] = s.take("to") ? -window : window;
  i.run = [](Thread &thread, const Instruction &i) {
    thread.r[i.at[0]] = i.type.extend(thread.r[i.at[1]]) + i.offsets[0];
  };
}

} // namespace

bool decodeConversion(Statement &s) {
  if (s.opcode == "cvt")
    decodeValueConversion(s);
  else if (s.opcode == "cvta")
    decodeAddressConversion(s);
  else
    return false;
  return true;
}

} // namespace device
