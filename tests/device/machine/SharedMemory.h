#pragma once

#include "tests/device/ptx/Program.h"

#include <map>

namespace device {

enum class Access { Read, Write, Atomic };

/// A block's shared memory. It raises a fault when two threads touch a byte
/// with no barrier between them, and one of them writes.
class SharedMemory {
public:
  void reset(const Program &program, const Function &kernel,
             uint32_t dynamicBytes);
  uint8_t *find(uint32_t address, unsigned bytes, unsigned thread,
                Access access);

  void passBarrier() { blockBarrier = ++now; }
  void passWarpBarrier(unsigned warp) { warpBarriers[warp] = ++now; }

private:
  /// A thread, or else some threads of one warp, or of several.
  struct Visit {
    static constexpr uint16_t several = 0xffff;
    uint32_t time = 0;
    uint16_t thread = 0, warp = 0;
  };
  struct History {
    Visit write, read;
  };
  struct Segment {
    std::vector<uint8_t> data;
    std::vector<History> histories;
    uint32_t start = 0;
  };

  bool precedes(Visit earlier, Visit later) const;
  void record(History &history, Visit visit, Access access);

  std::vector<Segment> segments;
  uint32_t now = 0, blockBarrier = 0;
  std::array<uint32_t, 32> warpBarriers{};
};

/// Counts the extra passes that shared memory's 32 banks would need.
class BankCounter {
public:
  void record(const Instruction *instruction, unsigned thread, uint32_t address,
              unsigned bytes);
  /// Takes a thread's nth visit of an instruction to be its warp's nth.
  uint64_t takeConflicts();

private:
  using Place = std::pair<const Instruction *, unsigned>;
  std::map<Place, unsigned> visits;
  /// The words of each request, by its first thread and the number of its
  /// visit.
  std::map<std::pair<Place, unsigned>, std::set<uint32_t>> requests;
};

} // namespace device
