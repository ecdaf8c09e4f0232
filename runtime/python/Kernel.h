// Calls compiled code from Python.
#pragma once

#include "runtime/core/Launch.h"
#include "runtime/core/Library.h"
#include "runtime/python/Devices.h"

namespace mlarr::python {

/// A function's machine code for one target.
struct Code {
  std::shared_ptr<Library> library;
  MlarrKernel entry = nullptr;

  void launch(DeviceId device, const MlarrArgument *arguments,
              const int64_t *sizes, std::vector<Result> &results,
              void *firstResultMemory) const {
    if (device == kHost)
      mlarr::launch(entry, arguments, sizes, results, firstResultMemory);
    else
      launchOnGpu(Gpu::at(device), library->gpuCode, entry, arguments, sizes,
                  results, firstResultMemory);
  }

  /// Launches without the GIL. `held` are the tensors behind `arguments`: other
  /// threads may write to them meanwhile, but cannot free their memory.
  void launchUnlocked(DeviceId device, std::span<const Tensor *const> held,
                      const MlarrArgument *arguments, const int64_t *sizes,
                      std::vector<Result> &results,
                      void *firstResultMemory = nullptr) const;
};

/// A function that gets its code for a target when it first runs there.
class Kernel {
public:
  /// `load` maps the name of a target to a shared object.
  Kernel(std::string name, nb::object load)
      : name(std::move(name)), load(std::move(load)) {}

  /// May run Python code.
  const Code &codeFor(DeviceId device);

  std::string name;
  nb::object load;

private:
  std::array<Code, kTargetCount> code;
};

} // namespace mlarr::python
