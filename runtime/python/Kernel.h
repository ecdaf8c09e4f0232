// Calls compiled code from Python.
#pragma once

#include "runtime/core/Launch.h"
#include "runtime/core/Library.h"
#include "runtime/python/Bindings.h"

namespace mlarr::python {

struct Kernel {
  std::shared_ptr<Library> library;
  MlarrKernel entry = nullptr;

  /// Launches without the GIL. `held` are the tensors behind `arguments`: other
  /// threads may write to them meanwhile, but cannot free their memory.
  void launchUnlocked(std::span<const Tensor *const> held,
                      const MlarrArgument *arguments, const int64_t *sizes,
                      std::vector<Result> &results,
                      void *firstResultMemory = nullptr) const;
};

} // namespace mlarr::python
