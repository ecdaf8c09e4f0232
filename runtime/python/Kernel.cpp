#include "runtime/python/Kernel.h"

#include "runtime/core/KernelCache.h"
#include "runtime/core/Lapack.h"
#include "runtime/python/Array.h"
#include "runtime/python/Profiling.h"

#include <forward_list>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

namespace mlarr::python {
namespace {

struct Interval {
  int64_t start, end;
};

nb::tuple runKernel(Kernel &kernel, nb::tuple arrays, nb::handle sizes,
                    Interval *taken = nullptr) {
  Shape sizeValues = readShape(sizes);
  std::vector<const Tensor *> tensors;
  tensors.reserve(arrays.size());
  for (nb::handle array : arrays)
    tensors.push_back(&tensorOf(array));
  DeviceId device = gpusInUse ? chooseDevice(tensors) : kHost;
  const Code &code = kernel.codeFor(device);

  std::forward_list<Tensor> copies;
  std::vector<MlarrArgument> arguments;
  arguments.reserve(tensors.size());
  for (const Tensor *&tensor : tensors) {
    if (gpusInUse && tensor->device() != device)
      tensor = &copies.emplace_front(tensor->copyTo(device));
    arguments.push_back({tensor->data(), tensor->shape().data()});
  }
  std::vector<Result> results;
  if (taken)
    taken->start = finishedAt(device);
  code.launchUnlocked(device, tensors, arguments.data(), sizeValues.data(),
                      results);
  if (taken)
    taken->end = finishedAt(device);
  return mapToTuple(results, [](const Result &result) {
    return newArray(Tensor(result.buffer, result.dtype, result.shape));
  });
}

nb::object callKernel(Kernel &kernel, nb::tuple arrays, nb::handle sizes) {
  if (isProfiling) [[unlikely]]
    return hooks.runProfiled(nb::find(kernel), arrays, sizes);
  return runKernel(kernel, arrays, sizes);
}

nb::tuple timeKernel(Kernel &kernel, nb::tuple arrays, nb::handle sizes) {
  MarkedSteps steps;
  Interval taken;
  nb::tuple results = runKernel(kernel, arrays, sizes, &taken);
  return nb::make_tuple(results, taken.start, taken.end, steps.toPython());
}

std::string_view viewOf(const nb::bytes &bytes) {
  return {bytes.c_str(), bytes.size()};
}

struct SharedObject {
  std::shared_ptr<Library> library;
};

} // namespace

const Code &Kernel::codeFor(DeviceId device) {
  Code &slot = code[targetNumber(device)];
  if (slot.entry)
    return slot;
  std::shared_ptr<Library> library =
      nb::cast<SharedObject>(load(targetName(device))).library;
  MlarrKernel entry = library->find(name);
  if (!entry)
    throw Error(ErrorKind::Runtime, "no kernel is named " + name);
  // Another thread may have loaded it meanwhile, and be running it.
  if (!slot.entry)
    slot = {library, entry};
  return slot;
}

void Code::launchUnlocked(DeviceId device, std::span<const Tensor *const> held,
                          const MlarrArgument *arguments, const int64_t *sizes,
                          std::vector<Result> &results,
                          void *firstResultMemory) const {
  std::vector<BufferRef> buffers;
  for (const Tensor *tensor : held)
    buffers.push_back(tensor->buffer());
  nb::gil_scoped_release unlocked;
  launch(device, arguments, sizes, results, firstResultMemory);
}

void bindKernels(nb::module_ &module) {
  setInterruptCheck([] {
    nb::gil_scoped_acquire locked;
    if (PyErr_CheckSignals() != 0)
      throw nb::python_error();
  });
  nb::class_<Kernel>(module, "Kernel")
      .def(nb::init<std::string, nb::object>())
      .def_ro("name", &Kernel::name)
      .def_ro("load", &Kernel::load)
      .def("__call__", callKernel)
      .def("timed", timeKernel);
  module.def("set_profiling", [](bool on) { isProfiling = on; });
  nb::class_<SharedObject>(module, "SharedObject", nb::is_weak_referenceable())
      .def("__init__",
           [](SharedObject *self, nb::bytes code) {
             new (self) SharedObject{Library::load(viewOf(code))};
           })
      .def("kernel", [](nb::handle self, std::string name) {
        auto load = [held = nb::borrow(self)](std::string_view target) {
          if (target.starts_with("sm_"))
            throw Error(ErrorKind::Value,
                        "code for the CPU got arrays on a GPU");
          return held;
        };
        return Kernel(std::move(name), nb::cpp_function(load));
      });
  module.def("read_cached_kernel", [](std::string_view key) -> nb::object {
    std::optional<std::string> code = readCachedKernel(key);
    return code ? nb::object(nb::bytes(code->data(), code->size()))
                : nb::none();
  });
  module.def("write_cached_kernel", [](std::string_view key, nb::bytes code) {
    writeCachedKernel(key, viewOf(code));
  });
  module.def("set_lapack_folder", [](nb::bytes folder) {
    setLapackFolder(std::string(viewOf(folder)));
  });
}

} // namespace mlarr::python
