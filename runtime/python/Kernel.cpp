#include "runtime/python/Kernel.h"

#include "runtime/core/KernelCache.h"
#include "runtime/core/Lapack.h"
#include "runtime/python/Array.h"

#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

namespace mlarr::python {
namespace {

nb::tuple callKernel(const Kernel &kernel, nb::tuple arrays, nb::handle sizes) {
  Shape sizeValues = readShape(sizes);
  std::vector<const Tensor *> tensors;
  std::vector<MlarrArgument> arguments;
  for (nb::handle array : arrays) {
    const Tensor &tensor = *tensors.emplace_back(&tensorOf(array));
    arguments.push_back({tensor.data(), tensor.shape().data()});
  }
  std::vector<Result> results;
  kernel.launchUnlocked(tensors, arguments.data(), sizeValues.data(), results);
  return mapToTuple(results, [](const Result &result) {
    return newArray(Tensor(result.buffer, result.dtype, result.shape));
  });
}

std::string_view viewOf(const nb::bytes &bytes) {
  return {bytes.c_str(), bytes.size()};
}

struct SharedObject {
  std::shared_ptr<Library> library;
};

} // namespace

void Kernel::launchUnlocked(std::span<const Tensor *const> held,
                            const MlarrArgument *arguments,
                            const int64_t *sizes, std::vector<Result> &results,
                            void *firstResultMemory) const {
  std::vector<BufferRef> buffers;
  for (const Tensor *tensor : held)
    buffers.push_back(tensor->buffer());
  nb::gil_scoped_release unlocked;
  launch(entry, arguments, sizes, results, firstResultMemory);
}

void bindKernels(nb::module_ &module) {
  setInterruptCheck([] {
    nb::gil_scoped_acquire locked;
    if (PyErr_CheckSignals() != 0)
      throw nb::python_error();
  });
  nb::class_<Kernel>(module, "Kernel").def("__call__", callKernel);
  nb::class_<SharedObject>(module, "SharedObject", nb::is_weak_referenceable())
      .def("__init__",
           [](SharedObject *self, nb::bytes code) {
             new (self) SharedObject{Library::load(viewOf(code))};
           })
      .def("kernel", [](const SharedObject &self, std::string name) {
        if (MlarrKernel entry = self.library->find(name))
          return Kernel{self.library, entry};
        throw Error(ErrorKind::Runtime, "no kernel is named " + name);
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
