// mlarr._runtime. python/mlarr/_runtime.pyi documents it.
#include "runtime/core/Counters.h"
#include "runtime/core/Cpu.h"
#include "runtime/core/KernelCache.h"
#include "runtime/core/Machine.h"
#include "runtime/core/ThreadPool.h"
#include "runtime/python/Eager.h"

#include <nanobind/stl/string_view.h>

namespace mlarr::python {

Hooks hooks;
constinit thread_local ThreadMode threadMode;

static void configure(nb::kwargs values) {
  for (auto [name, hook] : {std::pair{"array_type", &hooks.arrayType},
                            {"errors", &hooks.errors},
                            {"dtypes", &hooks.dtypes},
                            {"dtype_codes", &hooks.dtypeCodes},
                            {"apply", &hooks.apply},
                            {"compute", &hooks.compute},
                            {"share", &hooks.share},
                            {"program", &hooks.program},
                            {"record", &hooks.record},
                            {"timed_op", &hooks.timedOp},
                            {"run_profiled", &hooks.runProfiled},
                            {"join_devices", &hooks.joinDevices},
                            {"host", &hooks.host}})
    if (values.contains(name))
      *hook = nb::object(values[name]).release();
}

static nb::dict readCounters() {
  nb::dict values;
  values["compiles"] = counters().compiles.load();
  values["cache_hits"] = counters().cacheHits.load();
  values["launches"] = counters().launches.load();
  return values;
}

NB_MODULE(_runtime, module) {
  // Hooks and compiled programs live until the process ends, by design.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(
      [](const std::exception_ptr &thrown, void *) {
        try {
          std::rethrow_exception(thrown);
        } catch (const Error &) {
          restoreError();
        }
      });

  bindArray(module);
  bindDevices(module);
  bindInterchange(module);
  bindKernels(module);
  bindOps(module);
  bindRules(module);

  module.def("configure", configure);
  module.def("is_recording", [] { return threadMode.recording; });
  module.def("set_recording",
             [](bool on) { return std::exchange(threadMode.recording, on); });
  module.def("set_tracing", [](bool on) { threadMode.tracing = on; });
  module.def("counters", readCounters);
  module.def("count_compile", [] { ++counters().compiles; });
  module.def("memory_capacity", memoryCapacity);
  module.def("defer_from", [](int64_t elements) { deferFrom = elements; });
  module.def("cache_folder", [] {
    std::string path = cacheDirectory();
    return nb::bytes(path.data(), path.size());
  });
  module.def("host_target", hostTarget);
  module.def("set_thread_count", [](int count) {
    int before = threadCount();
    setThreadCount(count);
    return before;
  });
}

} // namespace mlarr::python
