// Between a caller's tensors and the dense arrays that kernels take and give.
#pragma once

#include "runtime/artifact/Signature.h"
#include "runtime/core/Launch.h"

namespace mlarr {

/// How many arrays stand for a tensor: a sparse one has its index arrays, its
/// values, and an empty array that carries its shape.
size_t arrayCount(const TensorSpec &spec);

/// Throws a Value error unless a kernel may trust the memory of a tensor that
/// CallChecker has accepted. This reads all indices of a sparse one.
void checkContents(Subject subject, const MlarrTensor &tensor);

/// The `tensors` of a kernel. It keeps its memory from call to call.
class Arguments {
public:
  /// Starts a call on `next`.
  void reset(DeviceId next);
  /// What these point to must outlive the call. `data` is on the call's device,
  /// and a tensor is copied there.
  void add(const void *data, const int64_t *shape);
  void add(const MlarrTensor &tensor);
  const MlarrArgument *finish();
  bool hasUploads() const { return !uploads.empty(); }

private:
  void addComponent(const void *data, DType dtype, int64_t length,
                    std::span<const int64_t> rest = {});
  const void *upload(const void *data, DType dtype,
                     std::span<const int64_t> shape);

  DeviceId device = kHost;
  std::vector<BufferRef> uploads;
  std::vector<MlarrArgument> arguments;
  /// The shapes of components, and for each its argument and its first size.
  std::vector<int64_t> sizes;
  std::vector<std::pair<size_t, size_t>> components;
};

/// A view of a dense result that owns nothing.
MlarrTensor viewOf(const Result &result);

/// Moves `result` to the host.
void download(Result &result);

/// Serves mlarrTensorCopy, once both devices are open.
MlarrTensor copyTensor(const MlarrTensor &source, DeviceId device);

/// Frees a tensor that PendingOutputs handed over.
void releaseOutput(MlarrTensor &tensor);

/// Outputs that are released unless they are handed over.
class PendingOutputs {
public:
  ~PendingOutputs() { clear(); }

  void clear();
  /// Takes `arrayCount(spec)` results. Throws unless they make up a tensor.
  void add(const TensorSpec &spec, std::span<Result> arrays);
  std::span<const MlarrTensor> view() const { return tensors; }
  void handOver(std::span<MlarrTensor> slots);

private:
  std::vector<MlarrTensor> tensors;
};

} // namespace mlarr
