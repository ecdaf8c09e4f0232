// The shapes and dtypes of the ops that name a storage.
#include "dialect/rules/Checks.h"
#include "dialect/rules/Rules.h"
#include "dialect/rules/StorageType.h"

#include <limits>

namespace mlarr {
namespace {

/// The attribute "storage", which must be able to hold a tensor of `shape`.
StorageType storageFor(OpCall &call, const Dims &shape) {
  const std::string &text = call.get<std::string>("storage");
  StorageType storage = StorageType::parse(text);
  if (storage.isSparse() && storage.rank() != std::ssize(shape))
    fail(ErrorKind::Value, "the storage ", text, " has ", storage.rank(),
         " axes, got shape ", shape);
  Dims sizes = storage.levelSizes(shape);
  for (size_t number = 0; number < sizes.size(); ++number) {
    const Level &level = storage.levels[number];
    if (level.divisor &&
        !call.assumeEqual(sizes[number] * level.divisor, shape[level.axis]))
      fail(ErrorKind::Value, "blocks of ", level.divisor,
           " do not divide axis ", level.axis, " of shape ", shape);
    if (!level.isDense() && storage.coordinates == DType::Int32 &&
        !call.assumeAtMost(sizes[number], std::numeric_limits<int32_t>::max()))
      fail(ErrorKind::Value, "axis ", level.axis, " of shape ", shape,
           " is too long for coordinates of 32 bits");
  }
  return storage;
}

StorageType sparseStorageFor(OpCall &call, const Dims &shape) {
  StorageType storage = storageFor(call, shape);
  if (!storage.isSparse())
    fail(ErrorKind::Value, "needs a sparse storage");
  return storage;
}

Dims valuesShape(const StorageType &storage, const Dims &shape,
                 const Dim &count) {
  Dims sizes = storage.levelSizes(shape);
  sizes.erase(sizes.begin(), sizes.begin() + storage.depth() - 1);
  sizes[0] = count;
  return sizes;
}

TensorType componentType(OpCall &call, const Dim &count) {
  const TensorType &input = call.operands[0];
  StorageType storage = sparseStorageFor(call, input.shape);
  std::vector<IndexArray> parts = storage.parts();
  int64_t part = call.get<int64_t>("part");
  if (part < 0 || part > std::ssize(parts))
    fail(ErrorKind::Value, "the storage has ", parts.size() + 1,
         " components, got part ", part);
  if (part < std::ssize(parts))
    return {parts[part].dtype, {count}};
  return {input.dtype, valuesShape(storage, input.shape, count)};
}

} // namespace

TensorTypes rules::convert(OpCall &call) {
  storageFor(call, call.operands[0].shape);
  return {call.operands[0]};
}

TensorTypes rules::sample(OpCall &call) {
  const Dims &shape = call.operands[1].shape;
  sparseStorageFor(call, shape);
  checkBroadcastsTo(call, call.operands[0].shape, shape);
  return {{call.operands[0].dtype, shape}};
}

TensorTypes rules::fromEntries(OpCall &call) {
  const Dims &shape = sizesOf(call, "shape");
  sparseStorageFor(call, shape);
  std::span indices = std::span(call.operands).subspan(1);
  if (indices.size() > shape.size())
    fail(ErrorKind::Index, "too many indices for shape ", shape);
  Dims entries = indices[0].shape;
  for (size_t axis = 0; axis < indices.size(); ++axis) {
    if (entries.size() != 1 ||
        !assumeSameShape(call, indices[axis].shape, entries))
      fail(ErrorKind::Value, "indices must be vectors of one length, got ",
           entries, " and ", indices[axis].shape);
    if (!call.assumeAtMost(minOf(entries[0], 1), shape[axis]))
      fail(ErrorKind::Index, "cannot index axis ", axis, " of shape ", shape,
           ", which is empty");
  }
  entries.insert(entries.end(), shape.begin() + indices.size(), shape.end());
  checkBroadcastsTo(call, call.operands[0].shape, entries);
  return {{call.operands[0].dtype, shape}};
}

TensorTypes rules::assemble(OpCall &call) {
  const Dims &shape = sizesOf(call, "shape");
  StorageType storage = sparseStorageFor(call, shape);
  std::vector<IndexArray> parts = storage.parts();
  if (call.operands.size() != parts.size() + 1)
    fail(ErrorKind::Value, "the storage has ", parts.size() + 1,
         " components, got ", call.operands.size());
  for (size_t number = 0; number < parts.size(); ++number) {
    const TensorType &given = call.operands[number];
    if (given.rank() != 1 || given.dtype != parts[number].dtype)
      fail(ErrorKind::Type, "component ", number, " must be a vector of ",
           parts[number].dtype, ", got shape ", given.shape, " of ",
           given.dtype);
  }
  const TensorType &values = call.operands.back();
  Dims expected = valuesShape(storage, shape, call.operands.end()[-2].shape[0]);
  if (!assumeSameShape(call, values.shape, expected))
    fail(ErrorKind::Value, "the values must have shape ", expected, ", got ",
         values.shape);
  return {{values.dtype, shape}};
}

TensorTypes rules::storedCount(OpCall &call) {
  componentType(call, 0);
  return {{DType::Int64, {}}};
}

TensorTypes rules::stored(OpCall &call) {
  const Dims &count = sizesOf(call, "count");
  if (count.size() != 1)
    fail(ErrorKind::Value, "needs one count, got ", count);
  return {componentType(call, count[0])};
}

} // namespace mlarr
