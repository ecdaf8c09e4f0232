#include "tests/device/machine/Thread.h"

#include "tests/device/ptx/Statement.h"

#include <algorithm>

namespace device {

Frame &Thread::enter(const Function &function) {
  if (depth == frames.size())
    frames.emplace_back();
  Frame &frame = frames[depth++];
  frame.function = &function;
  frame.slots = function.slots;
  frame.locals.resize(function.localBytes);
  frame.parameters.resize(function.parameterBytes);
  fillWithPoison(frame.locals);
  r = frame.slots.data();
  next = function.code.data();
  return frame;
}

void Thread::waitForLanes(uint32_t mask) {
  if (!(mask >> id % 32 & 1))
    fail(Status::IllegalInstruction, "the thread is not in its member mask");
  members = mask;
  state = State::AtWarpSync;
}

uint8_t *Thread::findInFrames(Space space, uint32_t address, unsigned bytes) {
  uint32_t offset = address % (1 << segmentShift);
  for (unsigned level = depth; level--;) {
    Frame &frame = frames[level];
    auto &memory = space == Space::Local ? frame.locals : frame.parameters;
    if (frame.function->segment == address >> segmentShift &&
        offset + bytes <= memory.size())
      return &memory[offset];
  }
  fail(Status::IllegalAddress, "an access is out of the bounds of ",
       space == Space::Local ? "local memory" : "the parameters");
}

uint8_t *Thread::find(Space space, uint64_t address, unsigned bytes,
                      Access access) {
  if (address & (bytes - 1))
    fail(Status::MisalignedAddress, (void *)address,
         " is misaligned for an access of ", bytes, " bytes");
  if (space == Space::Generic) {
    space = Space::Global;
    for (Space other : {Space::Shared, Space::Local, Space::Param})
      if (address >> 32 == windowOf(other) >> 32)
        space = other;
  } else if (space > Space::Global && address >> 56 == uint64_t(space)) {
    fail(Status::IllegalAddress, "a generic address needs cvta.to here");
  }
  if (space == Space::Global) {
    uint8_t *data = block->global.find(address, bytes, Status::IllegalAddress);
    if (int owner = block->global.deviceOf(address); owner != block->device)
      fail(Status::IllegalAddress, "the memory belongs to device ", owner);
    return data;
  }
  if (space != Space::Shared)
    return findInFrames(space, address, bytes);
  if (block->banks)
    block->banks->record(&current(), id, address, bytes);
  return block->shared.find(address, bytes, id, access);
}

void runBranch(Thread &thread, const Instruction &instruction) {
  thread.next = &instruction + instruction.offsets[0];
}

static void pass(const Frame &from, std::span<const Parameter> sources,
                 Frame &to, std::span<const Parameter> targets) {
  for (size_t n = 0; n < sources.size(); ++n)
    std::copy_n(&from.parameters[sources[n].offset], sources[n].bytes,
                &to.parameters[targets[n].offset]);
}

void runCall(Thread &thread, const Instruction &instruction) {
  Frame &caller = thread.frames[thread.depth - 1];
  const Call &call = caller.function->calls[instruction.offsets[0]];
  caller.call = &instruction;
  Frame &callee = thread.enter(*call.callee);
  std::copy_n(caller.slots.begin(), FixedSlots, callee.slots.begin());
  pass(caller, call.arguments, callee, call.callee->parameters);
}

void runReturn(Thread &thread, const Instruction &) {
  Frame &callee = thread.frames[--thread.depth];
  if (!thread.depth) {
    thread.state = Thread::State::Exited;
    return;
  }
  Frame &caller = thread.frames[thread.depth - 1];
  const Call &call = caller.function->calls[caller.call->offsets[0]];
  pass(callee, call.callee->results, caller, call.results);
  thread.r = caller.slots.data();
  thread.next = caller.call + 1;
}

} // namespace device
