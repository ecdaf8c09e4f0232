// Moves, comparisons and selection.

#include "tests/device/instructions/Numbers.h"
#include "tests/device/machine/Thread.h"
#include "tests/device/ptx/Statement.h"

namespace device {
namespace {

/// A comparison's mode is the set of outcomes for which it holds.
enum Outcome : uint8_t { Less = 1, Equal = 2, Greater = 4, Unordered = 8 };

template <typename T>
Outcome compare(T a, T b) {
  return a < b ? Less : a == b ? Equal : a > b ? Greater : Unordered;
}

void compareIntegers(Thread &thread, const Instruction &i) {
  uint64_t a = i.type.extend(thread.r[i.at[1]]),
           b = i.type.extend(thread.r[i.at[2]]);
  Outcome outcome = i.type.isSigned() ? compare<int64_t>(a, b) : compare(a, b);
  thread.r[i.at[0]] = (outcome & i.mode) != 0;
}

/// Each lane has a predicate of its own.
void compareFloats(Thread &thread, const Instruction &i) {
  for (unsigned lane = 0; lane < i.type.lanes; ++lane) {
    auto read = [&](unsigned n) {
      double value =
          decode(i.type, thread.r[i.at[i.type.lanes + n]] >> 16 * lane);
      return i.flushes ? flush(i.type, value) : value;
    };
    thread.r[i.at[lane]] = (compare(read(0), read(1)) & i.mode) != 0;
  }
}

void decodeComparison(Statement &s) {
  Instruction &i = s.instruction;
  i.type = s.takeType();
  s.expectOperands({i.type.lanes, 1, 1});
  i.flushes = s.take("ftz");
  i.run = i.type.isFloat() ? compareFloats : compareIntegers;
  if (auto forUnsigned = s.takeOneOf({"lo", "ls", "hi", "hs"})) {
    constexpr uint8_t modes[] = {Less, Less | Equal, Greater, Greater | Equal};
    i.mode = modes[*forUnsigned];
    return;
  }
  // In the order of their sets of outcomes.
  i.mode = 1 + s.requireOneOf({"lt", "eq", "le", "gt", "ne", "ge", "num", "nan",
                               "ltu", "equ", "leu", "gtu", "neu", "geu"});
}

void pack(Thread &thread, const Instruction &i) {
  uint64_t packed = 0;
  for (unsigned n = 0; n < i.count; ++n)
    packed |= i.source.extend(thread.r[i.at[n + 1]]) << n * i.source.bits;
  thread.r[i.at[0]] = packed;
}

void unpack(Thread &thread, const Instruction &i) {
  uint64_t packed = thread.r[i.at[i.count]];
  for (unsigned n = 0; n < i.count; ++n)
    thread.r[i.at[n]] = packed >> n * i.source.bits;
}

void decodeMove(Statement &s) {
  Instruction &i = s.instruction;
  i.type = s.takeType();
  if (s.widths.size() != 2)
    s.refuse();
  i.count = std::max(s.widths[0], s.widths[1]);
  i.source = {Kind::Bits, uint8_t(i.type.bytes() * 8 / i.count)};
  if (i.count > 1)
    i.run = s.widths[0] > 1 ? unpack : pack;
  else
    i.run = [](Thread &thread, const Instruction &i) {
      thread.r[i.at[0]] = thread.r[i.at[1]];
    };
}

} // namespace

bool decodeSelection(Statement &s) {
  if (s.opcode == "setp") {
    decodeComparison(s);
  } else if (s.opcode == "mov") {
    decodeMove(s);
  } else if (s.opcode == "selp") {
    s.takeType();
    s.expectScalars(4);
    s.instruction.run = [](Thread &thread, const Instruction &i) {
      thread.r[i.at[0]] = thread.r[i.at[thread.r[i.at[3]] & 1 ? 1 : 2]];
    };
  } else {
    return false;
  }
  return true;
}

} // namespace device
