#pragma once

#include "tests/device/machine/GlobalMemory.h"
#include "tests/device/ptx/Program.h"

namespace device {

struct Counters {
  uint64_t launches = 0, instructions = 0, bankConflicts = 0;
};

struct Launch {
  const Program &program;
  const Function &kernel;
  int device;
  std::array<uint32_t, 3> grid, block;
  uint32_t dynamicSharedBytes;
  void **parameters;
  /// Runs the last block, warp and thread first.
  bool backward;
  bool countsBankConflicts;
  /// For one thread, between two synchronizations.
  uint64_t instructionLimit;
};

/// Runs the blocks one after the other, and each thread until it must wait.
/// Only one launch may run at a time.
void run(const Launch &launch, GlobalMemory &memory, Counters &counters);

} // namespace device
