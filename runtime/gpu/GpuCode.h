// The PTX of one shared object, as the GPUs have loaded it.
#pragma once

#include "runtime/gpu/Gpu.h"

#include <map>
#include <mutex>

namespace mlarr {

/// Modules and functions are known by the addresses of their constants, so this
/// must not outlive the shared object.
class GpuCode {
public:
  ~GpuCode();

  /// Serves MlarrServices::launch. The GPU must be current.
  void launch(Gpu &gpu, const char *module, const char *name,
              const int64_t *sizes, void **parameters);

private:
  struct Function {
    cuda::Function handle = nullptr;
    /// What a function may have without asking.
    int64_t sharedBytes = 48 << 10;
  };
  struct Module {
    cuda::Module handle = nullptr;
    std::map<const char *, Function> functions;
  };

  cuda::Function find(Gpu &gpu, const char *text, const char *name,
                      int64_t sharedBytes);

  std::mutex mutex;
  std::map<std::pair<Gpu *, const char *>, Module> modules;
};

} // namespace mlarr
