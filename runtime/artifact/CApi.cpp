// Implements runtime.h. No exception leaves this file.

#include "runtime/artifact/Model.h"
#include "runtime/core/Lapack.h"
#include "runtime/core/ThreadPool.h"
#include "runtime/include/mlarr/runtime.h"

#include <cerrno>
#include <cstdio>
#include <deque>

using namespace mlarr;

static_assert(MLARR_FLOAT64 + 1 == kDTypeCount);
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

template <typename Tensor>
std::span<Tensor> tensorList(Tensor *tensors, int32_t count) {
  if (count < 0 || (count > 0 && !tensors))
    throw Error(ErrorKind::Value,
                "a list of tensors is null or has a negative length");
  return {tensors, static_cast<size_t>(count)};
}

/// What stands behind the MlarrEntry that a caller sees.
struct Entry : MlarrEntry {
  Entry(const Model &model, size_t index) : model(model), index(index) {
    for (const auto *list : {&signature().inputs, &signature().outputs})
      for (const TensorSpec &spec : *list)
        addSpec(spec);
    name = signature().name.c_str();
    inputCount = signature().inputs.size();
    outputCount = signature().outputs.size();
    inputs = specs.data();
    outputs = inputs + inputCount;
  }

  const Signature &signature() const { return model.entries()[index]; }

  void addSpec(const TensorSpec &spec) {
    std::vector<MlarrDimension> &shape = shapes.emplace_back();
    for (const auto &[size, label] : spec.shape)
      shape.push_back({size, label.empty() ? nullptr : label.c_str()});
    specs.push_back({spec.name.c_str(), shape.data(),
                     static_cast<int32_t>(shape.size()),
                     static_cast<MlarrDType>(spec.dtype)});
  }

  const Model &model;
  size_t index;
  std::vector<MlarrTensorSpec> specs;
  std::deque<std::vector<MlarrDimension>> shapes;
};

MlarrStatus withEntry(const MlarrEntry *entry, auto action) {
  if (!entry)
    return fail(MLARR_ERROR_VALUE, "entry", "must not be null");
  return guarded(entry->name,
                 [&] { action(*static_cast<const Entry *>(entry)); });
}

} // namespace

struct MlarrModel {
  explicit MlarrModel(const char *path) : model(path) {
    for (size_t index = 0; index < model.entries().size(); ++index)
      entries.emplace_back(model, index);
  }

  Model model;
  std::deque<Entry> entries;
};

const char *mlarrLastError() { return lastError; }

const char *mlarrDTypeName(MlarrDType dtype) {
  return dtype >= 0 && dtype < kDTypeCount ? kDTypeNames[dtype].data()
                                           : nullptr;
}

void mlarrTensorRelease(MlarrTensor *tensor) {
  if (!tensor || !tensor->owner)
    return;
  delete static_cast<Result *>(tensor->owner);
  *tensor = {};
}

MlarrStatus mlarrModelLoad(const char *path, MlarrModel **model) {
  if (!path || !model)
    return fail(MLARR_ERROR_VALUE, "path and model", "must not be null");
  char subject[1024];
  std::snprintf(subject, sizeof subject, "cannot load '%s'", path);
  return guarded(subject, [&] { *model = new MlarrModel(path); });
}

void mlarrModelFree(MlarrModel *model) { delete model; }

const char *mlarrModelTarget(const MlarrModel *model) {
  return model ? model->model.target().c_str() : nullptr;
}

const MlarrEntry *mlarrModelEntry(const MlarrModel *model, int32_t index) {
  if (!model || index < 0 || index >= std::ssize(model->entries))
    return nullptr;
  return &model->entries[index];
}

MlarrStatus mlarrEntryCheck(const MlarrEntry *entry, const MlarrTensor *inputs,
                            int32_t inputCount) {
  return withEntry(entry, [&](const Entry &self) {
    CallChecker(self.signature()).checkInputs(tensorList(inputs, inputCount));
  });
}

MlarrStatus mlarrEntryRun(const MlarrEntry *entry, const MlarrTensor *inputs,
                          int32_t inputCount, MlarrTensor *outputs,
                          int32_t outputCount) {
  return withEntry(entry, [&](const Entry &self) {
    std::span<MlarrTensor> slots = tensorList(outputs, outputCount);
    if (outputCount != self.outputCount)
      throw Error(ErrorKind::Type, "the number of outputs must be " +
                                       std::to_string(self.outputCount) +
                                       ", got " + std::to_string(outputCount));
    // Everything that can fail comes before the first output is written.
    std::vector<std::unique_ptr<Result>> owners;
    for (Result &result :
         self.model.run(self.index, tensorList(inputs, inputCount)))
      owners.push_back(std::make_unique<Result>(std::move(result)));
    for (size_t index = 0; index < slots.size(); ++index) {
      slots[index] = viewOf(*owners[index]);
      slots[index].owner = owners[index].release();
    }
  });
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
  return guarded("cannot release memory", releaseCachedMemory);
}
