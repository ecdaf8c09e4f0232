#include "tests/device/instructions/Numbers.h"

#include <algorithm>
#include <cmath>

namespace device {
namespace {

struct Format {
  explicit Format(Type type)
      : exponentBits(type.bits == 64                               ? 11
                     : type.bits == 16 && type.kind == Kind::Float ? 5
                                                                   : 8),
        padding(type.kind == Kind::Tf32 ? 13 : 0),
        fractionBits(type.bits - 1 - exponentBits - padding) {}

  int exponentBits, padding, fractionBits;

  int leastExponent() const { return 2 - (1 << (exponentBits - 1)); }
  uint64_t sign() const { return uint64_t(1) << (exponentBits + fractionBits); }
  uint64_t infinity() const { return sign() - (uint64_t(1) << fractionBits); }
};

double powerOfTwo(int exponent) {
  return std::bit_cast<double>(uint64_t(1023 + exponent) << 52);
}

} // namespace

double decodeNarrow(Type type, uint64_t bits) {
  Format format(type);
  bits >>= format.padding;
  uint64_t magnitude = bits & (format.sign() - 1);
  double value = magnitude == format.infinity() ? INFINITY : NAN;
  if (magnitude < format.infinity()) {
    int scale = std::max(int(magnitude >> format.fractionBits) - 1, 0);
    value = double(magnitude - (uint64_t(scale) << format.fractionBits)) *
            powerOfTwo(scale + format.leastExponent() - format.fractionBits);
  }
  return bits & format.sign() ? -value : value;
}

uint64_t encode(Type type, bool negative, uint64_t magnitude, int exponent,
                Rounding rounding) {
  Format format(type);
  uint64_t bits = 0;
  if (magnitude) {
    int leading = std::max(int(std::bit_width(magnitude)) - 1 + exponent,
                           format.leastExponent());
    int dropped = std::min(leading - format.fractionBits - exponent, 65);
    // The units of the last place are above the 64th bit, and the rest below.
    __uint128_t scaled =
        dropped > 64 ? 1 : __uint128_t(magnitude) << (64 - dropped);
    uint64_t kept = scaled >> 64, rest = scaled, half = uint64_t(1) << 63;
    bool outward = rounding == (negative ? Rounding::Down : Rounding::Up);
    if (rounding == Rounding::Nearest)
      kept += rest > half || (rest == half && kept % 2);
    else if (rounding == Rounding::NearestAway)
      kept += rest >= half;
    else
      kept += outward && rest;
    bool overflows = outward || rounding == Rounding::Nearest ||
                     rounding == Rounding::NearestAway;
    uint64_t scale = leading - format.leastExponent();
    bits = std::min((scale << format.fractionBits) + kept,
                    format.infinity() - !overflows);
  }
  return (bits | (negative ? format.sign() : 0)) << format.padding;
}

uint64_t encode(Type type, double value, Rounding rounding) {
  uint64_t bits = std::bit_cast<uint64_t>(value);
  if (type.bits == 64)
    return bits;
  Format format(type);
  if (std::isnan(value))
    return (format.sign() - 1) << format.padding;
  if (type == f32 && rounding == Rounding::Nearest)
    return std::bit_cast<uint32_t>(float(value));
  int scale = std::max(int(bits >> 52 & 0x7ff) - 1, 0);
  return encode(type, std::signbit(value),
                (bits << 1 >> 1) - (uint64_t(scale) << 52), scale - 1074,
                std::isinf(value) ? Rounding::Nearest : rounding);
}

double flush(Type type, double value) {
  bool isSubnormal = std::abs(value) < powerOfTwo(Format(type).leastExponent());
  return isSubnormal ? std::copysign(0, value) : value;
}

} // namespace device
