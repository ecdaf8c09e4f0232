#include "runtime/artifact/Tensors.h"

#include "dialect/rules/Error.h"
#include "runtime/gpu/Gpu.h"

#include <limits>
#include <new>

namespace mlarr {
namespace {

using std::to_string;

[[noreturn]] void refuse(Subject subject, const std::string &reason) {
  throw Error(ErrorKind::Value, subject.text() + " " + reason);
}

void checkArray(Subject subject, const char *name, const void *data,
                DType dtype, const Shape &shape) {
  int64_t alignment = itemSize(dtype);
  if (checkedByteSize(alignment, shape) == 0)
    return;
  if (!data)
    refuse(subject, std::string("has null ") + name);
  if (reinterpret_cast<uintptr_t>(data) % alignment != 0)
    refuse(subject, std::string("must have its ") + name + " aligned to " +
                        to_string(alignment) + " bytes");
}

template <typename Index>
void checkRising(Subject subject, const Index *indices, int64_t begin,
                 int64_t end, int64_t limit) {
  for (int64_t at = begin, previous = -1; at < end; previous = indices[at++]) {
    if (indices[at] > previous && indices[at] < limit)
      continue;
    std::string found =
        "has indices[" + to_string(at) + "] = " + to_string(indices[at]);
    if (indices[at] < 0 || indices[at] >= limit)
      refuse(subject,
             found + ", out of bounds for the size " + to_string(limit));
    refuse(subject, found + " after " + to_string(previous) +
                        "; indices must be sorted and unique");
  }
}

template <typename Index>
void checkIndices(Subject subject, const MlarrTensor &tensor) {
  int64_t rows = tensor.shape[0], count = tensor.storedCount;
  if (*std::max_element(tensor.shape, tensor.shape + tensor.rank) >
      std::numeric_limits<Index>::max())
    refuse(subject, "is too large for its type of indices");
  auto *indices = static_cast<const Index *>(tensor.indices);
  if (tensor.storage == MLARR_ROW_SPARSE)
    return checkRising(subject, indices, 0, count, rows);

  const int64_t *indptr = tensor.indptr;
  if (indptr[0] != 0 || indptr[rows] != count ||
      !std::is_sorted(indptr, indptr + rows + 1))
    refuse(subject, "must have an indptr that goes from 0 to " +
                        to_string(count) + " and never falls");
  for (int64_t row = 0; row < rows; ++row)
    checkRising(subject, indices, indptr[row], indptr[row + 1],
                tensor.shape[1]);
}

/// The shape of what `data` points to.
Shape storedShape(const MlarrTensor &tensor) {
  if (tensor.storage == MLARR_CSR)
    return {tensor.storedCount};
  Shape shape(tensor.shape, tensor.shape + tensor.rank);
  if (tensor.storage == MLARR_ROW_SPARSE)
    shape[0] = tensor.storedCount;
  return shape;
}

/// What `MlarrTensor::owner` points to. It lives in the pool, like the data.
struct Output {
  Result arrays[4];
};

/// `arrays` are ([indptr,] indices, values, extent).
MlarrTensor sparseView(const TensorSpec &spec, std::span<const Result> arrays) {
  const Result &extent = arrays.back(), &values = arrays[arrays.size() - 2];
  const Result &indices = arrays[arrays.size() - 3];
  auto require = [](bool condition) {
    if (!condition)
      throw Error(ErrorKind::Runtime, "a sparse output is malformed");
  };
  require(extent.shape.size() == spec.shape.size() + 1 &&
          indices.shape.size() == 1);
  MlarrTensor tensor = viewOf(values);
  tensor.shape = extent.shape.data() + 1;
  tensor.rank = spec.shape.size();
  tensor.storage = spec.storage;
  tensor.storedCount = indices.shape[0];
  tensor.indices = indices.buffer.data();
  tensor.indexType = static_cast<MlarrDType>(indices.dtype);
  require(values.shape == storedShape(tensor));
  if (spec.storage == MLARR_CSR) {
    require(arrays[0].dtype == DType::Int64 &&
            arrays[0].shape == Shape{tensor.shape[0] + 1});
    tensor.indptr = static_cast<int64_t *>(arrays[0].buffer.data());
  }
  return tensor;
}

MlarrTensor makeOutput(const TensorSpec &spec, std::span<Result> arrays) {
  auto view = [&](std::span<const Result> parts) {
    return spec.storage == MLARR_DENSE ? viewOf(parts[0])
                                       : sparseView(spec, parts);
  };
  view(arrays); // So that nothing throws once there is an owner.
  auto *output = new (allocateBlock(sizeof(Output))->payload()) Output;
  std::ranges::move(arrays, output->arrays);
  MlarrTensor tensor = view({output->arrays, arrays.size()});
  tensor.owner = output;
  return tensor;
}

} // namespace

size_t arrayCount(const TensorSpec &spec) {
  return spec.storage == MLARR_DENSE ? 1 : spec.storage == MLARR_CSR ? 4 : 3;
}

void checkContents(Subject subject, const MlarrTensor &tensor) {
  const TensorSpec &spec = subject.spec;
  if (spec.storage != MLARR_DENSE && tensor.storedCount < 0)
    refuse(subject, "has a negative number of stored entries");
  checkArray(subject, "data", tensor.data, spec.dtype, storedShape(tensor));
  if (spec.storage == MLARR_DENSE)
    return;
  checkArray(subject, "indices", tensor.indices, spec.indexType,
             {tensor.storedCount});
  if (spec.storage == MLARR_CSR)
    checkArray(subject, "indptr", tensor.indptr, DType::Int64,
               {std::max<int64_t>(tensor.shape[0], 1)});
  if (spec.indexType == DType::Int32)
    checkIndices<int32_t>(subject, tensor);
  else
    checkIndices<int64_t>(subject, tensor);
}

void Arguments::reset(DeviceId next) {
  device = next;
  uploads.clear();
  arguments.clear();
  sizes.clear();
  components.clear();
}

void Arguments::add(const void *data, const int64_t *shape) {
  arguments.push_back({data, shape});
}

void Arguments::add(const MlarrTensor &tensor) {
  std::span<const int64_t> shape(tensor.shape, tensor.rank);
  auto dtype = static_cast<DType>(tensor.dtype);
  if (tensor.storage == MLARR_DENSE)
    return add(tensor.device == device ? tensor.data
                                       : upload(tensor.data, dtype, shape),
               tensor.shape);
  bool isCsr = tensor.storage == MLARR_CSR;
  if (isCsr)
    addComponent(tensor.indptr, DType::Int64, shape[0] + 1);
  addComponent(tensor.indices, static_cast<DType>(tensor.indexType),
               tensor.storedCount);
  addComponent(tensor.data, dtype, tensor.storedCount,
               shape.subspan(isCsr ? 2 : 1));
  addComponent(nullptr, DType::Bool, 0, shape);
}

void Arguments::addComponent(const void *data, DType dtype, int64_t length,
                             std::span<const int64_t> rest) {
  size_t first = sizes.size();
  components.emplace_back(arguments.size(), first);
  sizes.push_back(length);
  sizes.insert(sizes.end(), rest.begin(), rest.end());
  if (device != kHost && length != 0)
    data = upload(data, dtype, std::span(sizes).subspan(first));
  add(data, nullptr);
}

const void *Arguments::upload(const void *data, DType dtype,
                              std::span<const int64_t> shape) {
  int64_t bytes = checkedByteSize(itemSize(dtype), shape);
  return uploads.emplace_back(BufferRef::copyOf(data, bytes, kHost, device))
      .data();
}

const MlarrArgument *Arguments::finish() {
  for (auto [argument, first] : components)
    arguments[argument].shape = &sizes[first];
  return arguments.data();
}

MlarrTensor viewOf(const Result &result) {
  return {.data = result.buffer.data(),
          .shape = result.shape.data(),
          .rank = static_cast<int32_t>(result.shape.size()),
          .dtype = static_cast<MlarrDType>(result.dtype),
          .device = result.buffer.device()};
}

void download(Result &result) {
  const BufferRef &buffer = result.buffer;
  if (buffer.device() != kHost)
    result.buffer = BufferRef::copyOf(buffer.data(), buffer.bytes(),
                                      buffer.device(), kHost);
}

MlarrTensor copyTensor(const MlarrTensor &source, DeviceId device) {
  if (source.dtype < 0 || source.dtype >= kDTypeCount || source.rank < 0 ||
      source.rank > kMaxRank)
    throw Error(ErrorKind::Value, "the tensor's dtype or rank is impossible");
  TensorSpec spec{"source", static_cast<DType>(source.dtype),
                  std::vector<Dimension>(source.rank)};
  CallChecker(source.device).check({"tensor", spec}, source);
  checkContents({"tensor", spec}, source);
  Result copy{{}, spec.dtype, storedShape(source)};
  copy.buffer = BufferRef::copyOf(
      source.data, checkedByteSize(itemSize(spec.dtype), copy.shape),
      source.device, device);
  if (device != kHost)
    Gpu::at(device).synchronize();
  return makeOutput(spec, {&copy, 1});
}

void releaseOutput(MlarrTensor &tensor) {
  static_cast<Output *>(tensor.owner)->~Output();
  releaseBlock(Block::owning(tensor.owner));
  tensor = {};
}

void PendingOutputs::clear() {
  for (MlarrTensor &tensor : tensors)
    releaseOutput(tensor);
  tensors.clear();
}

void PendingOutputs::add(const TensorSpec &spec, std::span<Result> arrays) {
  if (tensors.size() == tensors.capacity())
    tensors.reserve(2 * tensors.size() + 1);
  tensors.push_back(makeOutput(spec, arrays));
}

void PendingOutputs::handOver(std::span<MlarrTensor> slots) {
  std::ranges::copy(tensors, slots.begin());
  tensors.clear();
}

} // namespace mlarr
