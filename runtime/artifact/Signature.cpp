#include "runtime/artifact/Signature.h"

#include "dialect/rules/Error.h"
#include "runtime/core/Shape.h"

namespace mlarr {
namespace {

/// Such as "(batch, ?, 3)".
std::string describeShape(const TensorSpec &spec) {
  std::string text;
  for (const Dimension &dimension : spec.shape) {
    text += text.empty() ? "" : ", ";
    if (dimension.size != Dimension::kDynamic)
      text += std::to_string(dimension.size);
    else
      text += dimension.name.empty() ? "?" : dimension.name;
  }
  return "(" + text + (spec.shape.size() == 1 ? ",)" : ")");
}

std::string describeDType(MlarrDType code) {
  if (code < 0 || code >= kDTypeCount)
    return "the unknown dtype " + std::to_string(code);
  return std::string(kDTypeNames[code]);
}

std::string describeStorage(MlarrStorage code) {
  if (code < 0 || code >= std::ssize(kStorageNames))
    return "the unknown storage " + std::to_string(code);
  return std::string(kStorageNames[code]);
}

std::string describeDevice(MlarrDevice device) {
  if (device < MLARR_HOST)
    return "the unknown device " + std::to_string(device);
  return device == MLARR_HOST ? "the host"
                              : "gpu(" + std::to_string(device - 1) + ")";
}

} // namespace

void CallChecker::check(const char *role, const std::vector<TensorSpec> &specs,
                        std::span<const MlarrTensor> tensors) {
  if (tensors.size() != specs.size())
    throw Error(ErrorKind::Type, "expected " + std::to_string(specs.size()) +
                                     " " + role +
                                     (specs.size() == 1 ? "" : "s") + ", got " +
                                     std::to_string(tensors.size()));
  for (size_t index = 0; index < specs.size(); ++index)
    check({role, specs[index]}, tensors[index]);
}

void CallChecker::check(Subject subject, const MlarrTensor &tensor) {
  const TensorSpec &spec = subject.spec;
  auto require = [&](int32_t wanted, int32_t given, const char *what,
                     auto describe) {
    if (given != wanted)
      throw Error(ErrorKind::Type, subject.text() + what + describe(wanted) +
                                       ", got " + describe(given));
  };
  if (tensor.device != MLARR_HOST)
    require(spec.storage == MLARR_DENSE ? device : MLARR_HOST, tensor.device,
            " must be on ", describeDevice);
  require(spec.storage, tensor.storage, " must have the storage ",
          describeStorage);
  require(static_cast<MlarrDType>(spec.dtype), tensor.dtype, " must be ",
          describeDType);
  if (spec.storage != MLARR_DENSE)
    require(static_cast<MlarrDType>(spec.indexType), tensor.indexType,
            " must have indices of ", describeDType);
  checkShape(subject, tensor);
}

void CallChecker::checkShape(Subject subject, const MlarrTensor &tensor) {
  const TensorSpec &spec = subject.spec;
  auto mismatch = [&](const std::string &found) {
    return Error(ErrorKind::Value, subject.text() + " must have shape " +
                                       describeShape(spec) + ", got " + found);
  };
  if (tensor.rank < 0 || tensor.rank > kMaxRank)
    throw mismatch("rank " + std::to_string(tensor.rank));
  if (tensor.rank > 0 && !tensor.shape)
    throw mismatch("a null shape");
  Shape shape(tensor.shape, tensor.shape + tensor.rank);
  if (shape.size() != spec.shape.size())
    throw mismatch(toString(shape));

  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const auto &[size, name] = spec.shape[axis];
    if (shape[axis] < 0 || (size != Dimension::kDynamic && size != shape[axis]))
      throw mismatch(toString(shape));
    if (name.empty())
      continue;
    auto bound = std::ranges::find(bindings, name, &Binding::name);
    if (bound == bindings.end())
      bindings.push_back({name, shape[axis], subject});
    else if (bound->size != shape[axis])
      throw mismatch(toString(shape) + ", but " + name + " is " +
                     std::to_string(bound->size) + " in " +
                     bound->source.text());
  }
  if (spec.storage == MLARR_DENSE)
    checkedByteSize(itemSize(spec.dtype), shape);
}

} // namespace mlarr
