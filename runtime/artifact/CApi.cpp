// Implements runtime.h. No exception leaves this file.

#include "runtime/artifact/Model.h"
#include "runtime/artifact/Tensors.h"
#include "runtime/core/Lapack.h"
#include "runtime/core/ThreadPool.h"
#include "runtime/gpu/GpuPool.h"
#include "runtime/include/mlarr/runtime.h"

#include <cerrno>
#include <cstdio>
#include <deque>

using namespace mlarr;

static_assert(MLARR_FLOAT64 + 1 == kDTypeCount);
static_assert(MLARR_HOST == kHost);
static_assert(MLARR_BFLOAT16 == static_cast<int>(DType::BFloat16));
static_assert(MLARR_ERROR_NOT_IMPLEMENTED ==
              MLARR_ERROR_RUNTIME +
                  static_cast<int>(ErrorKind::NotImplemented));

namespace {

/// Fixed in size, so that reporting a lack of memory needs none.
thread_local char lastError[2048];

MlarrStatus fail(MlarrStatus status, const char *subject, const char *reason) {
  std::snprintf(lastError, sizeof lastError, "%.1024s: %s", subject, reason);
  return status;
}

/// Turns what `action` throws into a status and a message about `subject`.
MlarrStatus guarded(const char *subject, auto action) noexcept {
  int fileErrorNumber = 0;
  try {
    action();
    return MLARR_OK;
  } catch (const FileError &error) {
    fail(MLARR_ERROR_FILE, subject, error.what());
    fileErrorNumber = error.number;
  } catch (const Error &error) {
    ErrorKind kind =
        error.kind == ErrorKind::LinAlg ? ErrorKind::Value : error.kind;
    return fail(
        static_cast<MlarrStatus>(MLARR_ERROR_RUNTIME + static_cast<int>(kind)),
        subject, error.what());
  } catch (const std::bad_alloc &) {
    return fail(MLARR_ERROR_MEMORY, subject, "out of memory");
  } catch (const std::exception &error) {
    return fail(MLARR_ERROR_RUNTIME, subject, error.what());
  }
  errno = fileErrorNumber;
  return MLARR_ERROR_FILE;
}

template <typename Item>
std::span<Item> listOf(Item *items, int32_t count) {
  if (count < 0 || (count > 0 && !items))
    throw Error(ErrorKind::Value,
                "a list of tensors is null or has a negative length");
  return {items, static_cast<size_t>(count)};
}

/// Specs as C callers see them.
struct SpecList {
  void add(const TensorSpec &spec) {
    std::vector<MlarrDimension> &shape = shapes.emplace_back();
    for (const auto &[size, label] : spec.shape)
      shape.push_back({size, label.empty() ? nullptr : label.c_str()});
    specs.push_back({spec.name.c_str(), shape.data(),
                     static_cast<int32_t>(shape.size()),
                     static_cast<MlarrDType>(spec.dtype), spec.storage,
                     static_cast<MlarrDType>(spec.indexType)});
  }

  std::vector<MlarrTensorSpec> specs;
  std::deque<std::vector<MlarrDimension>> shapes;
};

/// What stands behind the MlarrEntry that a caller sees.
struct Entry : MlarrEntry {
  Entry(Model &model, size_t index) : model(model), index(index) {
    for (const auto *specs : {&signature().inputs, &signature().outputs})
      for (const TensorSpec &spec : *specs)
        list.add(spec);
    name = signature().name.c_str();
    inputCount = signature().inputs.size();
    outputCount = signature().outputs.size();
    inputs = list.specs.data();
    outputs = inputs + inputCount;
    target = model.target(index).c_str();
  }

  const Signature &signature() const { return model.manifest.entries[index]; }

  Model &model;
  size_t index;
  SpecList list;
};

Gpu &openGpu(MlarrDevice device) {
  if (device <= kHost)
    throw Error(ErrorKind::Value, "expected MLARR_GPU(n), got the device " +
                                      std::to_string(device));
  return Gpu::open(device - 1);
}

DeviceId opened(MlarrDevice device) {
  return device == kHost ? kHost : openGpu(device).device;
}

MlarrStatus withPath(const char *verb, const char *path, auto action) {
  if (!path)
    return fail(MLARR_ERROR_VALUE, "path", "must not be null");
  char subject[1024];
  std::snprintf(subject, sizeof subject, "cannot %s '%s'", verb, path);
  return guarded(subject, action);
}

MlarrStatus withEntry(const MlarrEntry *entry, auto action) {
  if (!entry)
    return fail(MLARR_ERROR_VALUE, "entry", "must not be null");
  return guarded(entry->name,
                 [&] { action(*static_cast<const Entry *>(entry)); });
}

} // namespace

struct MlarrModel {
  MlarrModel(const char *path, DeviceId device) : model(path, device) {
    for (size_t index = 0; index < model.manifest.entries.size(); ++index)
      entries.emplace_back(model, index);
    for (const Manifest::Variable &variable : model.manifest.state)
      state.add(variable.spec);
  }

  Model model;
  std::deque<Entry> entries;
  SpecList state;
};

static MlarrStatus withModel(const MlarrModel *model, const char *subject,
                             auto action) {
  return model ? guarded(subject, action)
               : fail(MLARR_ERROR_VALUE, "model", "must not be null");
}

const char *mlarrLastError() { return lastError; }

const char *mlarrDTypeName(MlarrDType dtype) {
  return dtype >= 0 && dtype < kDTypeCount ? kDTypeNames[dtype].data()
                                           : nullptr;
}

void mlarrTensorRelease(MlarrTensor *tensor) {
  if (!tensor || !tensor->owner)
    return;
  releaseOutput(*tensor);
}

MlarrStatus mlarrTensorCopy(const MlarrTensor *source, MlarrDevice device,
                            MlarrTensor *copy) {
  if (!source || !copy)
    return fail(MLARR_ERROR_VALUE, "tensor", "must not be null");
  return guarded("cannot copy", [&] {
    opened(source->device);
    *copy = copyTensor(*source, opened(device));
  });
}

MlarrStatus mlarrReadManifest(const char *path, MlarrTensor *text) {
  if (!text)
    return fail(MLARR_ERROR_VALUE, "text", "must not be null");
  return withPath("read", path, [&] {
    ArtifactFile file(path);
    parseManifest(file.manifest(), file.data());
    int64_t size = file.manifest().size();
    Result copy{BufferRef::allocate(size), DType::UInt8, {size}};
    file.manifest().copy(static_cast<char *>(copy.buffer.data()), size);
    PendingOutputs output;
    output.add({}, {&copy, 1});
    output.handOver({text, 1});
  });
}

MlarrStatus mlarrModelLoad(const char *path, MlarrModel **model) {
  return mlarrModelLoadOn(path, MLARR_HOST, model);
}

MlarrStatus mlarrModelLoadOn(const char *path, MlarrDevice device,
                             MlarrModel **model) {
  if (!model)
    return fail(MLARR_ERROR_VALUE, "model", "must not be null");
  return withPath("load", path,
                  [&] { *model = new MlarrModel(path, opened(device)); });
}

void mlarrModelFree(MlarrModel *model) { delete model; }

const MlarrEntry *mlarrModelEntry(const MlarrModel *model, int32_t index) {
  if (!model || index < 0 || index >= std::ssize(model->entries))
    return nullptr;
  return &model->entries[index];
}

MlarrStatus mlarrEntryCheck(const MlarrEntry *entry, const MlarrTensor *inputs,
                            int32_t inputCount) {
  return withEntry(entry, [&](const Entry &self) {
    CallChecker(self.model.device)
        .check("input", self.signature().inputs, listOf(inputs, inputCount));
  });
}

MlarrStatus mlarrEntryRun(const MlarrEntry *entry, const MlarrTensor *inputs,
                          int32_t inputCount, MlarrTensor *outputs,
                          int32_t outputCount) {
  return withEntry(entry, [&](const Entry &self) {
    std::span<MlarrTensor> slots = listOf(outputs, outputCount);
    if (outputCount != self.outputCount)
      throw Error(ErrorKind::Type, "the number of outputs must be " +
                                       std::to_string(self.outputCount) +
                                       ", got " + std::to_string(outputCount));
    self.model.run(self.index, listOf(inputs, inputCount), slots);
  });
}

const MlarrTensorSpec *mlarrModelState(const MlarrModel *model, int32_t index) {
  if (!model || index < 0 || index >= std::ssize(model->state.specs))
    return nullptr;
  return &model->state.specs[index];
}

MlarrStatus mlarrModelGetState(const MlarrModel *model,
                               const char *const *names, MlarrTensor *tensors,
                               int32_t count) {
  return withModel(model, "cannot get the state", [&] {
    model->model.state.copyOut(listOf(names, count), listOf(tensors, count));
  });
}

MlarrStatus mlarrModelSetState(MlarrModel *model, const char *const *names,
                               const MlarrTensor *tensors, int32_t count) {
  return withModel(model, "cannot set the state", [&] {
    model->model.state.copyIn(listOf(names, count), listOf(tensors, count));
  });
}

MlarrStatus mlarrModelSeed(MlarrModel *model, uint64_t seed) {
  return withModel(model, "cannot seed the model",
                   [&] { model->model.state.seed(seed); });
}

MlarrStatus mlarrModelSave(const MlarrModel *model, const char *path) {
  if (!model)
    return fail(MLARR_ERROR_VALUE, "model", "must not be null");
  return withPath("save", path, [&] { model->model.save(path); });
}

MlarrStatus mlarrGpuCount(int32_t *count) {
  if (!count)
    return fail(MLARR_ERROR_VALUE, "count", "must not be null");
  return guarded("cannot count the GPUs", [&] { *count = Gpu::count(); });
}

MlarrStatus mlarrGpuStream(MlarrDevice gpu, void **stream) {
  if (!stream)
    return fail(MLARR_ERROR_VALUE, "stream", "must not be null");
  return guarded("cannot get a stream", [&] { *stream = openGpu(gpu).stream; });
}

MlarrStatus mlarrGpuSynchronize(MlarrDevice gpu) {
  return guarded("cannot wait", [&] { openGpu(gpu).synchronize(); });
}

MlarrStatus mlarrSetThreadCount(int32_t count) {
  return guarded("cannot set up threads", [&] { setThreadCount(count); });
}

MlarrStatus mlarrSetLapackFolder(const char *folder) {
  if (!folder)
    return fail(MLARR_ERROR_VALUE, "folder", "must not be null");
  return guarded(folder, [&] { setLapackFolder(folder); });
}

MlarrStatus mlarrReleaseCachedMemory() {
  return guarded("cannot release memory", [] {
    releaseCachedMemory();
    for (DeviceId device = 1; device <= Gpu::kLastDevice; ++device)
      if (Gpu *gpu = Gpu::find(device); gpu && !cuda::isInherited())
        gpu->pool().dropCache();
  });
}
