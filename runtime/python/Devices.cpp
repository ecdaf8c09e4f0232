#include "runtime/python/Devices.h"

#include "runtime/core/Cpu.h"
#include "runtime/gpu/GpuPool.h"
#include "runtime/python/Array.h"

#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>

namespace mlarr::python {
namespace {

static_assert(kTargetCount == 1 + 2 * kGpuTargets.size());

/// By DeviceId. They live until the process ends.
std::vector<nb::handle> labels;
bool allowsTf32 = false;

Gpu &gpuOf(nb::handle label) {
  Gpu *gpu = Gpu::find(deviceOf(label));
  if (!gpu)
    throw Error(ErrorKind::Value, "expected a GPU that is open");
  return *gpu;
}

void openGpu(nb::handle label, int64_t number) {
  size_t device = Gpu::open(number).device;
  labels.resize(std::max(labels.size(), device + 1));
  if (!labels[device])
    labels[device] = label.inc_ref();
  gpusInUse = true;
}

nb::object copyTo(nb::handle array, nb::handle label) {
  // A snapshot, since other threads may write to the array meanwhile.
  const Tensor &tensor = tensorOf(array);
  Tensor source = tensor.snapshot(tensor.shape()), copy;
  DeviceId target = deviceOf(label);
  {
    nb::gil_scoped_release unlocked;
    copy = source.copyTo(target);
  }
  return newArray(std::move(copy));
}

nb::object chosen() {
  DeviceId device = threadMode.device;
  if (device == kUnchosen)
    return nb::none();
  return nb::borrow(device == kHost ? hooks.host : labelOf(device));
}

nb::object choose(nb::handle label) {
  nb::object before = chosen();
  threadMode.device = label.is_none() ? kUnchosen : deviceOf(label);
  return before;
}

} // namespace

nb::handle labelOf(DeviceId gpu) { return labels[gpu]; }

DeviceId deviceOf(nb::handle label) {
  for (size_t device = 1; device < labels.size(); ++device)
    if (labels[device].is(label))
      return device;
  return kHost;
}

DeviceId chooseDevice(std::span<const Tensor *const> tensors) {
  if (threadMode.device != kUnchosen)
    return threadMode.device;
  for (const Tensor *tensor : tensors)
    if (tensor->device() != kHost)
      return tensor->device();
  return kHost;
}

int targetNumber(DeviceId device) {
  return device == kHost ? 0 : 1 + 2 * Gpu::at(device).level + allowsTf32;
}

std::string targetName(DeviceId device) {
  if (device == kHost)
    return std::string(hostTarget());
  return std::string(kGpuTargets[Gpu::at(device).level]) +
         std::string(allowsTf32 ? kTf32Suffix : "");
}

void bindDevices(nb::module_ &module) {
  module.def("gpu_count", Gpu::count);
  module.def("open_gpu", openGpu);
  module.def("gpu_name", [](nb::handle gpu) { return gpuOf(gpu).name; });
  module.def("gpu_target",
             [](nb::handle gpu) { return targetName(gpuOf(gpu).device); });
  module.def("gpu_memory_info",
             [](nb::handle gpu) { return gpuOf(gpu).memoryInfo(); });
  module.def("gpu_stream", [](nb::handle gpu) {
    return reinterpret_cast<uintptr_t>(gpuOf(gpu).stream);
  });
  module.def("precede_stream", [](nb::handle gpu, uintptr_t stream) {
    gpuOf(gpu).precede(reinterpret_cast<cuda::Stream>(stream));
  });
  module.def("synchronize", [](nb::handle label) {
    Gpu &gpu = gpuOf(label);
    nb::gil_scoped_release unlocked;
    gpu.synchronize();
  });
  module.def("set_tf32", [](bool on) { return std::exchange(allowsTf32, on); });

  module.def("gpu_of", [](nb::handle array) {
    DeviceId device = tensorOf(array).device();
    return device == kHost ? nb::none() : nb::borrow(labelOf(device));
  });
  module.def("copy_to", copyTo, nb::arg(), nb::arg().none());
  module.def("chosen_device", chosen);
  module.def("choose_device", choose, nb::arg().none());

  module.def(
      "memory",
      [](nb::handle gpu) {
        AllocatorStats stats =
            gpu.is_none() ? allocatorStats() : gpuOf(gpu).pool().stats();
        nb::dict values;
        values["live_bytes"] = stats.liveBytes;
        values["peak_bytes"] = stats.peakBytes;
        values["cached_bytes"] = stats.cachedBytes;
        return values;
      },
      nb::arg("gpu") = nb::none());
  module.def(
      "release_cached_memory",
      [](nb::handle gpu) {
        gpu.is_none() ? releaseCachedMemory() : gpuOf(gpu).pool().dropCache();
      },
      nb::arg().none());
}

} // namespace mlarr::python
