#pragma once

#include "tests/device/machine/GlobalMemory.h"
#include "tests/device/machine/SharedMemory.h"

namespace device {

/// What the threads of a block share.
struct Block {
  GlobalMemory &global;
  int device;
  SharedMemory shared;
  /// Null unless conflicts are being counted.
  BankCounter *banks = nullptr;
};

/// Where an address of `space` lies among generic addresses.
constexpr uint64_t windowOf(Space space) {
  return space > Space::Global ? uint64_t(space) << 56 : 0;
}

struct Frame {
  const Function *function = nullptr;
  /// The call that it is in, if any.
  const Instruction *call = nullptr;
  std::vector<uint64_t> slots;
  std::vector<uint8_t> locals, parameters;
};

/// A cp.async that has not been waited for.
struct PendingCopy {
  uint32_t address, bytes;
  uint64_t group;
  std::array<uint8_t, 16> data;
};

struct Thread {
  enum class State { Running, AtWarpSync, AtBarrier, Exited };

  /// The slots of the innermost frame.
  uint64_t *r = nullptr;
  const Instruction *next = nullptr;
  State state = State::Exited;
  bool carry = false;
  /// Its number in the block.
  unsigned id = 0;
  /// The lanes that it waits for.
  uint32_t members = 0;
  Block *block = nullptr;
  /// Those past `depth` are kept for their memory.
  std::deque<Frame> frames;
  unsigned depth = 0;
  std::deque<PendingCopy> copies;
  uint64_t committedGroups = 0;

  const Instruction &current() const { return next[-1]; }
  /// An operand of the current instruction.
  uint64_t &operand(unsigned position) { return r[current().at[position]]; }
  Frame &enter(const Function &function);
  void waitForLanes(uint32_t mask);
  /// The bytes at an address, which must be aligned to their number.
  uint8_t *find(Space space, uint64_t address, unsigned bytes, Access access);

private:
  uint8_t *findInFrames(Space space, uint32_t address, unsigned bytes);
};

} // namespace device
