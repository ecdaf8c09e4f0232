#include "tests/device/machine/Launch.h"

#include "tests/device/machine/Thread.h"

#include <algorithm>
#include <cstring>

namespace device {
namespace {

using State = Thread::State;

uint64_t volume(std::array<uint32_t, 3> sizes) {
  return uint64_t(sizes[0]) * sizes[1] * sizes[2];
}

void storePosition(uint64_t *slots, uint64_t number,
                   std::array<uint32_t, 3> sizes) {
  for (unsigned axis = 0; axis < 3; ++axis) {
    slots[axis] = number % sizes[axis];
    slots[axis + 3] = sizes[axis];
    number /= sizes[axis];
  }
}

class Scheduler {
public:
  Scheduler(const Launch &launch, GlobalMemory &memory, Counters &counters)
      : launch(launch), counters(counters), block{memory, launch.device} {
    // Kept between launches, for the memory of their frames.
    static auto &pool = *new std::vector<Thread>(1024);
    threads = std::span(pool).first(volume(launch.block));
    if (launch.countsBankConflicts)
      block.banks = &banks;
  }

  void runGrid() {
    for (uint64_t n = 0, count = volume(launch.grid); n < count; ++n) {
      uint64_t number = inOrder(n, count);
      try {
        runBlock(number);
      } catch (const Fault &fault) {
        uint32_t line = active->current().line;
        fail(fault.status, fault.message, " (", launch.kernel.name, ", block ",
             number, ", thread ", active->id, ", line ", line, ": ",
             launch.program.lineAt(line), ")");
      }
    }
  }

private:
  uint64_t inOrder(uint64_t n, uint64_t count) const {
    return launch.backward ? count - 1 - n : n;
  }

  void start(Thread &thread, uint64_t blockNumber) {
    thread.id = &thread - threads.data();
    thread.block = &block;
    thread.state = State::Running;
    thread.depth = 0;
    thread.copies.clear();
    Frame &frame = thread.enter(launch.kernel);
    thread.r[LaneSlot] = thread.id % 32;
    storePosition(thread.r + ThreadSlots, thread.id, launch.block);
    storePosition(thread.r + BlockSlots, blockNumber, launch.grid);
    void **value = launch.parameters;
    for (Parameter parameter : launch.kernel.parameters)
      std::memcpy(&frame.parameters[parameter.offset], *value++,
                  parameter.bytes);
  }

  void runThread(Thread &thread) {
    active = &thread;
    uint64_t left = launch.instructionLimit;
    while (thread.state == State::Running) {
      const Instruction &instruction = *thread.next++;
      if ((thread.r[instruction.guard] & 1) != instruction.guardNegated)
        instruction.run(thread, instruction);
      if (!--left)
        fail(Status::LaunchTimeout, "a thread is still running after ",
             launch.instructionLimit, " instructions");
    }
    counters.instructions += launch.instructionLimit - left;
  }

  /// Runs what `first` waits at, if all its members that live have come.
  bool meet(std::span<Thread> warp, Thread &first) {
    const Instruction &instruction = first.current();
    std::array<Thread *, 32> lanes{};
    for (unsigned lane = 0; lane < warp.size(); ++lane) {
      Thread &thread = warp[lane];
      if (!(first.members >> lane & 1) || thread.state == State::Exited)
        continue;
      if (thread.state != State::AtWarpSync ||
          thread.members != first.members ||
          thread.current().collective != instruction.collective ||
          thread.current().mode != instruction.mode)
        return false;
      lanes[lane] = &thread;
    }
    active = &first;
    instruction.collective(lanes);
    for (Thread *thread : lanes)
      if (thread)
        thread->state = State::Running;
    return true;
  }

  void runWarp(std::span<Thread> warp) {
    for (bool met = true; met;) {
      for (unsigned n = 0; n < warp.size(); ++n)
        runThread(warp[inOrder(n, warp.size())]);
      met = false;
      for (Thread &thread : warp)
        met |= thread.state == State::AtWarpSync && meet(warp, thread);
    }
    for (Thread &thread : warp)
      if (thread.state == State::AtWarpSync) {
        active = &thread;
        fail(Status::LaunchFailed, "a divergent warp: not all lanes of the ",
             "member mask come to this instruction");
      }
  }

  /// False if all threads have exited.
  bool passBarrier() {
    auto waiting = std::ranges::find(threads, State::AtBarrier, &Thread::state);
    if (waiting == threads.end())
      return false;
    active = &*waiting;
    for (Thread &thread : threads) {
      if (thread.state == State::Exited || thread.next != active->next)
        fail(Status::LaunchFailed, "a divergent barrier: thread ", thread.id,
             thread.state == State::Exited ? " has exited"
                                           : " waits at another");
      thread.state = State::Running;
    }
    block.shared.passBarrier();
    return true;
  }

  void runBlock(uint64_t number) {
    block.shared.reset(launch.program, launch.kernel,
                       launch.dynamicSharedBytes);
    for (Thread &thread : threads)
      start(thread, number);
    size_t warps = (threads.size() + 31) / 32;
    do {
      for (size_t n = 0; n < warps; ++n) {
        size_t first = inOrder(n, warps) * 32;
        runWarp(threads.subspan(first,
                                std::min<size_t>(32, threads.size() - first)));
        counters.bankConflicts += banks.takeConflicts();
      }
    } while (passBarrier());
  }

  const Launch &launch;
  Counters &counters;
  Block block;
  BankCounter banks;
  std::span<Thread> threads;
  /// The thread that a fault is blamed on.
  Thread *active = nullptr;
};

} // namespace

void run(const Launch &launch, GlobalMemory &memory, Counters &counters) {
  ++counters.launches;
  Scheduler(launch, memory, counters).runGrid();
}

} // namespace device
