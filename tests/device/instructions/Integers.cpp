// Integer arithmetic, logic and bit fields.

#include "tests/device/machine/Thread.h"
#include "tests/device/ptx/Statement.h"

#include <algorithm>
#include <bit>

namespace device {
namespace {

struct Operands {
  const Thread &thread;
  const Instruction &i;

  uint64_t raw(int n) const { return thread.r[i.at[n]]; }
  /// Extended as the instruction's type says.
  uint64_t operator[](int n) const { return i.type.extend(raw(n)); }
  __int128 exact(int n) const {
    return i.type.isSigned() ? __int128(int64_t((*this)[n])) : (*this)[n];
  }
  uint64_t unsignedAt(int n) const {
    return Type{Kind::Bits, i.type.bits}.extend(raw(n));
  }
  uint32_t word(int n) const { return raw(n); }
  unsigned bits() const { return i.type.bits; }
  uint64_t highProduct() const {
    return __uint128_t(exact(1)) * __uint128_t(exact(2)) >> bits();
  }
};

template <typename Formula>
bool define(Statement &s, unsigned inputs, Formula) {
  s.expectScalars(inputs + 1);
  s.instruction.run = [](Thread &thread, const Instruction &i) {
    thread.r[i.at[0]] = Formula()(Operands{thread, i});
  };
  return true;
}

uint64_t lowBits(unsigned count) {
  return count < 64 ? (uint64_t(1) << count) - 1 : ~uint64_t(0);
}

uint64_t extractField(Operands x) {
  unsigned position = x.word(2) & 0xff, length = x.word(3) & 0xff;
  if (!length)
    return 0;
  __int128 shifted = x.exact(1) >> std::min(position, 64u);
  Type field{x.i.type.kind, uint8_t(std::min(length, 64u))};
  return field.extend(shifted);
}

uint64_t insertField(Operands x) {
  unsigned position = x.word(3) & 0xff;
  if (position >= x.bits())
    return x[2];
  uint64_t mask = lowBits(x.word(4) & 0xff) << position;
  return (x[2] & ~mask) | (x[1] << position & mask);
}

uint64_t findBit(Operands x) {
  uint64_t value = x.exact(1) < 0 ? ~x[1] : x[1];
  if (!value)
    return 0xffffffff;
  unsigned width = std::bit_width(value);
  return x.i.mode ? x.bits() - width : width - 1;
}

uint64_t reverseBits(Operands x) {
  uint64_t result = 0;
  for (unsigned bit = 0; bit < x.bits(); ++bit)
    result = result << 1 | (x.raw(1) >> bit & 1);
  return result;
}

uint64_t permuteBytes(Operands x) {
  uint64_t bytes = x[2] << 32 | x[1], result = 0;
  for (unsigned n = 0; n < 4; ++n) {
    unsigned selector = x.word(3) >> 4 * n;
    int8_t byte = bytes >> selector % 8 * 8;
    result |= uint64_t(uint8_t(selector & 8 ? byte >> 7 : byte)) << 8 * n;
  }
  return result;
}

enum FunnelMode { Right = 1, Clamps = 2 };

uint64_t funnelShift(Operands x) {
  unsigned n = x.i.mode & Clamps ? std::min(x.word(3), 32u) : x.word(3) % 32;
  return (x[2] << 32 | x[1]) >> (x.i.mode & Right ? n : 32 - n);
}

enum CarryMode { Reads = 1, Writes = 2, Subtracts = 4, Low = 8, High = 16 };

void runWithCarry(Thread &thread, const Instruction &i) {
  Operands x{thread, i};
  __uint128_t left = x.unsignedAt(1), right = x.unsignedAt(2);
  if (i.mode & (Low | High)) {
    left = (i.mode & Low ? x[1] * x[2] : x.highProduct()) & lowBits(x.bits());
    right = x.unsignedAt(3);
  }
  right += i.mode & Reads && thread.carry;
  __uint128_t result = i.mode & Subtracts ? left - right : left + right;
  if (i.mode & Writes)
    thread.carry = result >> x.bits() & 1;
  thread.r[i.at[0]] = result;
}

bool decodeWithCarry(Statement &s) {
  std::string_view op = s.opcode, base = op.substr(0, 3);
  if (base != "add" && base != "sub" && base != "mad")
    return false;
  unsigned mode =
      (op.substr(3) == "c" ? Reads : 0) | (s.take("cc") ? Writes : 0);
  if (!mode)
    return false;
  if (base == "mad")
    mode |= s.requireOneOf({"lo", "hi"}) ? High : Low;
  s.expectScalars(base == "mad" ? 4 : 3);
  s.instruction.mode = mode | (base == "sub" ? Subtracts : 0);
  s.instruction.run = runWithCarry;
  return true;
}

bool decodeArithmetic(Statement &s) {
  std::string_view op = s.opcode;
  using X = Operands;
  if (op == "add")
    return define(s, 2, [](X x) { return x.raw(1) + x.raw(2); });
  if (op == "sub")
    return define(s, 2, [](X x) { return x.raw(1) - x.raw(2); });
  if (op == "mul" && s.takeOneOf({"lo", "wide"}))
    return define(s, 2, [](X x) { return x[1] * x[2]; });
  if (op == "mul" && s.take("hi"))
    return define(s, 2, [](X x) { return x.highProduct(); });
  if (op == "mad" && s.takeOneOf({"lo", "wide"}))
    return define(s, 3, [](X x) { return x[1] * x[2] + x.raw(3); });
  if (op == "mad" && s.take("hi"))
    return define(s, 3, [](X x) { return x.highProduct() + x.raw(3); });
  // PTX leaves the result of a division by zero open.
  if (op == "div")
    return define(s, 2,
                  [](X x) { return x[2] ? x.exact(1) / x.exact(2) : poison; });
  if (op == "rem")
    return define(s, 2,
                  [](X x) { return x[2] ? x.exact(1) % x.exact(2) : poison; });
  if (op == "neg")
    return define(s, 1, [](X x) { return -x.raw(1); });
  if (op == "abs")
    return define(s, 1, [](X x) { return x.exact(1) < 0 ? -x[1] : x[1]; });
  if (op == "min")
    return define(s, 2, [](X x) { return std::min(x.exact(1), x.exact(2)); });
  if (op == "max")
    return define(s, 2, [](X x) { return std::max(x.exact(1), x.exact(2)); });
  return false;
}

bool decodeBitwise(Statement &s) {
  std::string_view op = s.opcode;
  using X = Operands;
  if (op == "and")
    return define(s, 2, [](X x) { return x.raw(1) & x.raw(2); });
  if (op == "or")
    return define(s, 2, [](X x) { return x.raw(1) | x.raw(2); });
  if (op == "xor")
    return define(s, 2, [](X x) { return x.raw(1) ^ x.raw(2); });
  if (op == "not")
    return define(s, 1, [](X x) { return ~x.raw(1); });
  if (op == "shl")
    return define(s, 2,
                  [](X x) { return x.word(2) < 64 ? x[1] << x.word(2) : 0; });
  if (op == "shr")
    return define(s, 2,
                  [](X x) { return x.exact(1) >> std::min(x.word(2), 64u); });
  if (op == "popc")
    return define(s, 1, [](X x) { return std::popcount(x[1]); });
  if (op == "clz")
    return define(s, 1, [](X x) { return x.bits() - std::bit_width(x[1]); });
  if (op == "brev")
    return define(s, 1, [](X x) { return reverseBits(x); });
  if (op == "bfe")
    return define(s, 3, [](X x) { return extractField(x); });
  if (op == "bfi")
    return define(s, 4, [](X x) { return insertField(x); });
  if (op == "prmt")
    return define(s, 3, [](X x) { return permuteBytes(x); });
  if (op == "bfind") {
    s.instruction.mode = s.take("shiftamt");
    return define(s, 1, [](X x) { return findBit(x); });
  }
  if (op == "shf") {
    s.instruction.mode = s.requireOneOf({"l", "r"}) * Right +
                         s.requireOneOf({"wrap", "clamp"}) * Clamps;
    return define(s, 3, [](X x) { return funnelShift(x); });
  }
  return false;
}

/// sm_90's add, min and max on two 16-bit integers.
bool decodePairs(Statement &s) {
  std::optional<unsigned> isSigned = s.takeOneOf({"u16x2", "s16x2"});
  if (!isSigned)
    return false;
  if (s.opcode != "add" && s.opcode != "min" && s.opcode != "max")
    s.refuse();
  s.instruction.type = {*isSigned ? Kind::Signed : Kind::Unsigned, 16};
  s.instruction.mode = s.opcode == "add" ? 0 : s.opcode == "min" ? 1 : 2;
  return define(s, 2, [](Operands x) {
    uint64_t result = 0;
    for (unsigned shift : {0, 16}) {
      int64_t a = x.i.type.extend(x.raw(1) >> shift),
              b = x.i.type.extend(x.raw(2) >> shift);
      int64_t choices[] = {a + b, std::min(a, b), std::max(a, b)};
      result |= uint64_t(uint16_t(choices[x.i.mode])) << shift;
    }
    return result;
  });
}

} // namespace

bool decodeInteger(Statement &s) {
  if (decodePairs(s))
    return true;
  s.instruction.type = s.takeType();
  return decodeWithCarry(s) || decodeArithmetic(s) || decodeBitwise(s);
}

} // namespace device
