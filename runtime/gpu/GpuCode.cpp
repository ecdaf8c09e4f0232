#include "runtime/gpu/GpuCode.h"

#include "dialect/rules/Error.h"

#include <algorithm>

namespace mlarr {

static cuda::Module loadModule(Gpu &gpu, const char *text) {
  char log[2048] = {};
  int options[] = {cuda::kErrorLog, cuda::kErrorLogBytes};
  void *values[] = {log, reinterpret_cast<void *>(sizeof log - 1)};
  cuda::Module module = nullptr;
  if (cuda::Status status =
          gpu.driver.cuModuleLoadDataEx(&module, text, 2, options, values))
    gpu.driver.fail(status, gpu.label, "load a kernel", log);
  return module;
}

GpuCode::~GpuCode() {
  for (auto &[key, module] : modules) {
    if (!module.handle)
      continue;
    try {
      Gpu &gpu = *key.first;
      Gpu::Current current(gpu);
      gpu.synchronize();
      gpu.driver.cuModuleUnload(module.handle);
    } catch (const Error &) {
      // After a fork, a failed kernel or the driver's exit, nothing is loaded.
    }
  }
}

cuda::Function GpuCode::find(Gpu &gpu, const char *text, const char *name,
                             int64_t sharedBytes) {
  std::lock_guard lock(mutex);
  Module &module = modules[{&gpu, text}];
  if (!module.handle)
    module.handle = loadModule(gpu, text);
  Function &function = module.functions[name];
  if (!function.handle)
    gpu.check(
        gpu.driver.cuModuleGetFunction(&function.handle, module.handle, name),
        "find a kernel");
  if (sharedBytes > function.sharedBytes) {
    gpu.check(gpu.driver.cuFuncSetAttribute(
                  function.handle, cuda::kMaxDynamicSharedBytes, sharedBytes),
              "give a kernel its shared memory");
    function.sharedBytes = sharedBytes;
  }
  return function.handle;
}

void GpuCode::launch(Gpu &gpu, const char *module, const char *name,
                     const int64_t *sizes, void **parameters) {
  if (std::count(sizes, sizes + 3, 0) > 0)
    return;
  if (std::any_of(sizes, sizes + 7,
                  [](int64_t size) { return size < 0 || size > INT32_MAX; }))
    throw Error(ErrorKind::Value, "a launch is too large for " + gpu.label);
  gpu.check(gpu.driver.cuLaunchKernel(find(gpu, module, name, sizes[6]),
                                      sizes[0], sizes[1], sizes[2], sizes[3],
                                      sizes[4], sizes[5], sizes[6], gpu.stream,
                                      parameters, nullptr),
            "launch a kernel");
}

} // namespace mlarr
