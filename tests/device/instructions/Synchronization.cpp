// Barriers, exchanges within a warp, and the ends of a thread.

#include "tests/device/machine/Thread.h"
#include "tests/device/ptx/Statement.h"

#include <algorithm>

namespace device {
namespace {

using Lanes = std::span<Thread *const, 32>;

/// The last operand is the member mask.
void defineCollective(Statement &s, Collective collective) {
  Instruction &i = s.instruction;
  s.requireOneOf({"sync"});
  i.count = -1;
  for (unsigned width : s.widths)
    i.count += width;
  i.collective = collective;
  i.run = [](Thread &thread, const Instruction &i) {
    thread.waitForLanes(thread.r[i.at[i.count]]);
  };
}

enum ShuffleMode { Up, Down, Butterfly, Index };

void shuffle(Lanes lanes) {
  // Its operands are the result, perhaps a predicate, and then a, b and c.
  auto input = [](Thread *thread, unsigned n) {
    return thread->operand(thread->current().count - 3 + n);
  };
  std::array<uint64_t, 32> values;
  for (int lane = 0; lane < 32; ++lane)
    values[lane] = lanes[lane] ? input(lanes[lane], 0) : poison;
  for (int lane = 0; lane < 32; ++lane) {
    Thread *thread = lanes[lane];
    if (!thread)
      continue;
    int b = input(thread, 1) & 31, c = input(thread, 2), segment = c >> 8 & 31;
    int bound = (lane & segment) | (c & 31 & ~segment);
    int sources[] = {lane - b, lane + b, lane ^ b,
                     (lane & segment) | (b & ~segment)};
    unsigned mode = thread->current().mode;
    int source = sources[mode];
    bool isInside = mode == Up ? source >= bound : source <= bound;
    thread->operand(0) = values[isInside ? source : lane];
    if (thread->current().count == 5)
      thread->operand(1) = isInside;
  }
}

void vote(Lanes lanes) {
  uint32_t present = 0, ayes = 0;
  for (unsigned lane = 0; lane < 32; ++lane)
    if (lanes[lane]) {
      present |= 1u << lane;
      ayes |= (lanes[lane]->operand(1) & 1) << lane;
    }
  uint32_t results[] = {ayes == present, ayes != 0, !ayes || ayes == present,
                        ayes};
  for (Thread *thread : lanes)
    if (thread)
      thread->operand(0) = results[thread->current().mode];
}

void matchAny(Lanes lanes) {
  auto key = [](Thread *thread) {
    return thread->current().type.extend(thread->operand(1));
  };
  std::array<uint32_t, 32> equals{};
  for (unsigned lane = 0; lane < 32; ++lane)
    for (unsigned other = 0; other < 32; ++other)
      if (lanes[lane] && lanes[other] && key(lanes[lane]) == key(lanes[other]))
        equals[lane] |= 1u << other;
  for (unsigned lane = 0; lane < 32; ++lane)
    if (lanes[lane])
      lanes[lane]->operand(0) = equals[lane];
}

void synchronizeWarp(Lanes lanes) {
  Thread *any = *std::ranges::find_if(lanes, std::identity());
  any->block->shared.passWarpBarrier(any->id / 32);
}

void decodeBarrier(Statement &s) {
  s.expectScalars(1);
  if (s.take("warp"))
    return defineCollective(s, synchronizeWarp);
  s.take("cta");
  s.take("aligned");
  s.requireOneOf({"sync"});
  s.instruction.run = [](Thread &thread, const Instruction &) {
    thread.state = Thread::State::AtBarrier;
  };
}

} // namespace

bool decodeSynchronization(Statement &s) {
  std::string_view op = s.opcode;
  Instruction &i = s.instruction;
  if (op == "bar" || op == "barrier") {
    decodeBarrier(s);
  } else if (op == "shfl") {
    s.requireOneOf({"b32"});
    s.expectOperands({s.widths.at(0) == 2 ? 2u : 1u, 1, 1, 1, 1});
    i.mode = s.requireOneOf({"up", "down", "bfly", "idx"});
    defineCollective(s, shuffle);
  } else if (op == "vote") {
    s.takeType();
    s.expectScalars(3);
    i.mode = s.requireOneOf({"all", "any", "uni", "ballot"});
    defineCollective(s, vote);
  } else if (op == "match" && s.take("any")) {
    i.type = s.takeType();
    s.expectScalars(3);
    defineCollective(s, matchAny);
  } else if (op == "membar" || op == "fence") {
    s.takeOneOf({"sc", "acq_rel"});
    s.requireOneOf({"cta", "gl", "gpu", "sys"});
    i.run = [](Thread &, const Instruction &) {};
  } else if (op == "ret") {
    i.run = runReturn;
  } else if (op == "exit") {
    i.run = [](Thread &thread, const Instruction &) {
      thread.state = Thread::State::Exited;
    };
  } else if (op == "trap") {
    i.run = [](Thread &, const Instruction &) {
      fail(Status::LaunchFailed, "the kernel trapped");
    };
  } else {
    return false;
  }
  return true;
}

} // namespace device
