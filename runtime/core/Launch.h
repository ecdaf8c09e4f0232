// Calls a kernel and serves what it asks of the runtime.
#pragma once

#include "dialect/rules/DType.h"
#include "runtime/core/Buffer.h"
#include "runtime/core/Shape.h"
#include "runtime/include/mlarr/kernel_abi.h"

#include <string>
#include <vector>

namespace mlarr {

class Arena;
class Gpu;
class GpuCode;

struct Result {
  BufferRef buffer;
  DType dtype = DType::Bool;
  Shape shape;
};

/// Runs `kernel` and replaces `results` with its results. Given
/// `firstResultMemory`, result 0 is written there and its buffer stays null.
/// On an Error, the call's memory is freed and `results` is empty. Any number
/// of threads may launch at once. Large temporaries come from `arena`, if there
/// is one, which the caller then resets.
void launch(MlarrKernel kernel, const MlarrArgument *tensors,
            const int64_t *sizes, std::vector<Result> &results,
            void *firstResultMemory = nullptr, Arena *arena = nullptr);

/// The same for a kernel that was compiled for `gpu`, which holds the tensors
/// and the results. `code` is that of the kernel's library. It returns once the
/// work is queued.
void launchOnGpu(Gpu &gpu, GpuCode &code, MlarrKernel kernel,
                 const MlarrArgument *tensors, const int64_t *sizes,
                 std::vector<Result> &results,
                 void *firstResultMemory = nullptr);

/// `check` is called about ten times a second, between the parallel loops of a
/// long launch, and ends the launch by throwing. A launch that works in place
/// is never ended, since it would leave half an array.
void setInterruptCheck(void (*check)());

/// Makes `address` the answer of MlarrServices::routine for `name`. Other
/// names are looked up in LAPACK.
void registerRoutine(std::string name, void *address);

} // namespace mlarr
