// Loads, stores, atomics and asynchronous copies.

#include "tests/device/instructions/Numbers.h"
#include "tests/device/machine/Thread.h"
#include "tests/device/ptx/Statement.h"

#include <cstring>

namespace device {
namespace {

uint64_t loadBytes(const uint8_t *data, unsigned bytes) {
  uint64_t value = 0;
  // Constant sizes compile to single moves.
  if (bytes == 4)
    std::memcpy(&value, data, 4);
  else if (bytes == 8)
    std::memcpy(&value, data, 8);
  else
    std::memcpy(&value, data, bytes);
  return value;
}

uint8_t *find(Thread &thread, const Instruction &i, unsigned operand,
              Access access) {
  return thread.find(i.space, thread.r[i.at[operand]] + i.offsets[0],
                     i.type.bytes() * i.count, access);
}

// The mode of a load or store is its Access.
void load(Thread &thread, const Instruction &i) {
  const uint8_t *data = find(thread, i, i.count, Access(i.mode));
  for (unsigned n = 0, bytes = i.type.bytes(); n < i.count; ++n)
    thread.r[i.at[n]] = i.type.extend(loadBytes(data + n * bytes, bytes));
}

void store(Thread &thread, const Instruction &i) {
  uint8_t *data = find(thread, i, 0, Access(i.mode));
  for (unsigned n = 0, bytes = i.type.bytes(); n < i.count; ++n)
    std::memcpy(data + n * bytes, &thread.r[i.at[n + 1]], bytes);
}

/// One thread runs at a time, so every order and scope is honoured.
bool takeOrdering(Statement &s) {
  s.takeOneOf({"cta", "gpu", "sys"});
  return s.takeOneOf({"volatile", "relaxed", "acquire", "release", "acq_rel"})
      .has_value();
}

void decodeTransfer(Statement &s, bool isStore) {
  Instruction &i = s.instruction;
  i.space = s.takeSpace();
  i.count = s.take("v2") ? 2 : s.take("v4") ? 4 : 1;
  i.type = s.takeType();
  if (i.type.bytes() * i.count > 16)
    s.refuse();
  s.takeOneOf({"ca", "cg", "cs", "lu", "cv", "wb", "wt"});
  i.mode = uint8_t(takeOrdering(s) ? Access::Atomic
                   : isStore       ? Access::Write
                                   : Access::Read);
  if (isStore) {
    s.expectOperands({1, i.count});
    i.run = store;
  } else {
    s.take("nc");
    s.expectOperands({i.count, 1});
    i.run = load;
  }
}

enum Update { Add, Min, Max, And, Or, Xor, Exchange, Inc, Dec, Swap };

uint64_t addFloats(const Instruction &i, uint64_t a, uint64_t b) {
  auto flushed = [&](double value) {
    // f32 atomics flush subnormals, unless they are on shared memory.
    return i.type == f32 && i.space != Space::Shared ? flush(f32, value)
                                                     : value;
  };
  uint64_t packed = 0;
  for (unsigned shift = 0; shift < i.type.bytes() * 8; shift += i.type.bits)
    packed |= encode(i.type, flushed(flushed(decode(i.type, a >> shift)) +
                                     flushed(decode(i.type, b >> shift))))
              << shift;
  return packed;
}

uint64_t updated(const Instruction &i, uint64_t old, uint64_t b, uint64_t c) {
  bool isLess = i.type.isSigned() ? int64_t(old) < int64_t(b) : old < b;
  switch (Update(i.mode)) {
  case Add:
    return i.type.isFloat() ? addFloats(i, old, b) : old + b;
  case Min:
    return isLess ? old : b;
  case Max:
    return isLess ? b : old;
  case And:
    return old & b;
  case Or:
    return old | b;
  case Xor:
    return old ^ b;
  case Exchange:
    return b;
  case Inc:
    return old >= b ? 0 : old + 1;
  case Dec:
    return !old || old > b ? b : old - 1;
  case Swap:
    break;
  }
  return old == b ? c : old;
}

void runAtomic(Thread &thread, const Instruction &i) {
  uint8_t *data = find(thread, i, 1, Access::Atomic);
  uint64_t old = i.type.extend(loadBytes(data, i.type.bytes()));
  uint64_t value =
      updated(i, old, i.type.extend(thread.r[i.at[2]]), thread.r[i.at[3]]);
  std::memcpy(data, &value, i.type.bytes());
  thread.r[i.at[0]] = old;
}

void decodeAtomic(Statement &s) {
  Instruction &i = s.instruction;
  takeOrdering(s);
  s.take("noftz");
  i.space = s.takeSpace();
  i.type = s.takeType();
  i.mode = s.requireOneOf(
      {"add", "min", "max", "and", "or", "xor", "exch", "inc", "dec", "cas"});
  if (i.type.isFloat() && i.mode != Add)
    s.refuse();
  if (s.opcode == "red") {
    s.expectScalars(2);
    i.at = {SinkSlot, i.at[0], i.at[1]};
  } else {
    s.expectScalars(i.mode == Swap ? 4 : 3);
  }
  i.run = runAtomic;
}

/// The data may arrive at any time until the wait. So the start counts as a
/// write too, and leaves poison.
void startCopy(Thread &thread, const Instruction &i) {
  uint32_t bytes = thread.r[i.at[2]], filled = thread.r[i.at[3]];
  if ((bytes != 16 && (i.mode || (bytes != 4 && bytes != 8))) || filled > bytes)
    fail(Status::IllegalInstruction, "cp.async cannot copy ", filled, " of ",
         bytes, " bytes");
  uint64_t target = thread.r[i.at[0]] + i.offsets[0],
           source = thread.r[i.at[1]] + i.offsets[1];
  if (source % bytes)
    fail(Status::MisalignedAddress, "the source of cp.async is misaligned");
  PendingCopy copy{uint32_t(target), bytes, thread.committedGroups, {}};
  if (filled) {
    thread.find(Space::Global, source + filled - 1, 1, Access::Read);
    std::memcpy(copy.data.data(),
                thread.find(Space::Global, source, 1, Access::Read), filled);
  }
  fillWithPoison(
      {thread.find(Space::Shared, target, bytes, Access::Write), bytes});
  thread.copies.push_back(copy);
}

void finishCopies(Thread &thread, uint64_t groupsLeft) {
  while (!thread.copies.empty() &&
         thread.copies.front().group + groupsLeft < thread.committedGroups) {
    PendingCopy &copy = thread.copies.front();
    std::memcpy(thread.block->shared.find(copy.address, copy.bytes, thread.id,
                                          Access::Write),
                copy.data.data(), copy.bytes);
    thread.copies.pop_front();
  }
}

void decodeAsyncCopy(Statement &s) {
  Instruction &i = s.instruction;
  if (s.take("commit_group")) {
    s.expectScalars(0);
    i.run = [](Thread &thread, const Instruction &) {
      ++thread.committedGroups;
    };
  } else if (s.take("wait_group")) {
    s.expectScalars(1);
    i.run = [](Thread &thread, const Instruction &i) {
      finishCopies(thread, thread.r[i.at[0]]);
    };
  } else if (s.take("wait_all")) {
    s.expectScalars(0);
    i.run = [](Thread &thread, const Instruction &) {
      ++thread.committedGroups;
      finishCopies(thread, 0);
    };
  } else {
    i.mode = s.requireOneOf({"ca", "cg"});
    s.requireOneOf({"shared", "shared::cta"});
    s.requireOneOf({"global"});
    s.takeOneOf({"L2::64B", "L2::128B", "L2::256B"});
    if (s.widths.size() == 3)
      i.at[3] = i.at[2];
    else
      s.expectScalars(4);
    i.run = startCopy;
  }
}

} // namespace

bool decodeAccess(Statement &s) {
  if (s.opcode == "ld" || s.opcode == "st")
    decodeTransfer(s, s.opcode == "st");
  else if (s.opcode == "atom" || s.opcode == "red")
    decodeAtomic(s);
  else if (s.opcode == "cp" && s.take("async"))
    decodeAsyncCopy(s);
  else
    return false;
  return true;
}

} // namespace device
