#include "tests/device/machine/SharedMemory.h"

#include "tests/device/machine/GlobalMemory.h"

#include <algorithm>

namespace device {

void SharedMemory::reset(const Program &program, const Function &kernel,
                         uint32_t dynamicBytes) {
  segments.resize(program.shared.size());
  for (uint32_t number : kernel.shared) {
    Segment &segment = segments[number];
    SharedVariable variable = program.shared[number];
    segment.start = (number << segmentShift) + variable.alignment;
    segment.data.resize(number == Program::dynamicSegment ? dynamicBytes
                                                          : variable.bytes);
    segment.histories.resize(segment.data.size());
    fillWithPoison(segment.data);
  }
  passBarrier();
}

bool SharedMemory::precedes(Visit earlier, Visit later) const {
  return earlier.time < blockBarrier || earlier.thread == later.thread ||
         (earlier.warp == later.warp &&
          earlier.time < warpBarriers[later.warp]);
}

void SharedMemory::record(History &history, Visit visit, Access access) {
  if (!precedes(history.write, visit))
    fail(Status::LaunchFailed, "a race in shared memory: thread ",
         history.write.thread, " wrote here, and no barrier followed");
  if (access == Access::Atomic)
    return;
  bool followsReads = precedes(history.read, visit);
  if (access == Access::Write) {
    if (!followsReads)
      fail(Status::LaunchFailed, "a race in shared memory: another thread ",
           "read here, and no barrier followed");
    history.write = visit;
    return;
  }
  if (!followsReads) {
    visit.thread = Visit::several;
    if (history.read.warp != visit.warp)
      visit.warp = Visit::several;
  }
  history.read = visit;
}

uint8_t *SharedMemory::find(uint32_t address, unsigned bytes, unsigned thread,
                            Access access) {
  uint32_t number = address >> segmentShift;
  if (number >= segments.size())
    fail(Status::IllegalAddress, address, " is no address in shared memory");
  Segment &segment = segments[number];
  uint64_t offset = address - segment.start;
  if (offset + bytes > segment.data.size())
    fail(Status::IllegalAddress, bytes, " bytes at offset ", int32_t(offset),
         " are out of the bounds of a shared variable of ",
         segment.data.size());
  Visit visit{now, uint16_t(thread), uint16_t(thread / 32)};
  for (unsigned byte = 0; byte < bytes; ++byte)
    record(segment.histories[offset + byte], visit, access);
  return &segment.data[offset];
}

void BankCounter::record(const Instruction *instruction, unsigned thread,
                         uint32_t address, unsigned bytes) {
  // The hardware serves 128 bytes at a time, so wide accesses split a warp.
  unsigned lanes = std::min(32u, 128 / bytes);
  unsigned visit = visits[{instruction, thread}]++;
  auto &words = requests[{{instruction, thread / lanes * lanes}, visit}];
  for (unsigned byte = 0; byte < bytes; byte += 4)
    words.insert((address + byte) / 4);
}

uint64_t BankCounter::takeConflicts() {
  uint64_t conflicts = 0;
  for (auto &[request, words] : requests) {
    std::array<unsigned, 32> banks{};
    for (uint32_t word : words)
      ++banks[word % 32];
    conflicts += std::ranges::max(banks) - 1;
  }
  visits.clear();
  requests.clear();
  return conflicts;
}

} // namespace device
