// PTX's float formats, to and from their bits.
#pragma once

#include "tests/device/ptx/Program.h"

#include <bit>

namespace device {

/// Of one lane of `type`. Exact.
double decodeNarrow(Type type, uint64_t bits);

inline double decode(Type type, uint64_t bits) {
  if (type.bits == 64)
    return std::bit_cast<double>(bits);
  return type == f32 ? std::bit_cast<float>(uint32_t(bits))
                     : decodeNarrow(type, bits);
}

/// The bits of ±magnitude × 2^exponent, rounded once.
uint64_t encode(Type type, bool negative, uint64_t magnitude, int exponent,
                Rounding rounding);
/// Only f64 keeps the payload of a NaN.
uint64_t encode(Type type, double value, Rounding rounding = Rounding::Nearest);

/// What .ftz does: a subnormal becomes a zero of its sign.
double flush(Type type, double value);
/// What .sat does to floats.
inline double saturate(double value) {
  return value > 1 ? 1 : value > 0 ? value : 0;
}

} // namespace device
