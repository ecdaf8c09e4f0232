#include "runtime/artifact/Signature.h"

#include "dialect/rules/Error.h"
#include "runtime/core/Shape.h"

namespace mlarr {
namespace {

std::string describe(const char *role, const TensorSpec &spec) {
  return role + (" '" + spec.name + "'");
}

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

} // namespace

void CallChecker::check(const char *role, const std::vector<TensorSpec> &specs,
                        std::span<const MlarrTensor> tensors) {
  if (tensors.size() != specs.size())
    throw Error(ErrorKind::Type, "expected " + std::to_string(specs.size()) +
                                     " " + role +
                                     (specs.size() == 1 ? "" : "s") + ", got " +
                                     std::to_string(tensors.size()));
  for (size_t index = 0; index < specs.size(); ++index) {
    const TensorSpec &spec = specs[index];
    auto wanted = static_cast<MlarrDType>(spec.dtype);
    if (tensors[index].dtype != wanted)
      throw Error(ErrorKind::Type, describe(role, spec) + " must be " +
                                       describeDType(wanted) + ", got " +
                                       describeDType(tensors[index].dtype));
    checkShape(role, spec, tensors[index]);
  }
}

void CallChecker::checkShape(const char *role, const TensorSpec &spec,
                             const MlarrTensor &tensor) {
  auto mismatch = [&](const std::string &found) {
    return Error(ErrorKind::Value, describe(role, spec) + " must have shape " +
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
      bindings.push_back({name, shape[axis], role, &spec});
    else if (bound->size != shape[axis])
      throw mismatch(toString(shape) + ", but " + name + " is " +
                     std::to_string(bound->size) + " in " +
                     describe(bound->role, *bound->source));
  }
  checkedByteSize(itemSize(spec.dtype), shape);
}

} // namespace mlarr
