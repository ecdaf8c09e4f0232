#include "dialect/rules/StorageRules.h"

#include "dialect/rules/Checks.h"

#include <algorithm>

namespace mlarr {
namespace {

bool anySparse(std::span<const StorageType> storages) {
  return std::ranges::any_of(storages, &StorageType::isSparse);
}

StorageType namedStorage(const StorageCall &c) {
  return StorageType::parse(c.call.get<std::string>("storage"));
}

/// Keeps only the first operand sparse.
StorageChoice onFirst(const StorageCall &c, StorageType operand,
                      StorageType result, std::optional<int> pattern = {}) {
  StorageChoice choice{std::vector<StorageType>(c.storages.size()), result,
                       pattern};
  choice.operands[0] = operand;
  choice.fallsBack = anySparse(std::span(c.storages).subspan(1));
  return choice;
}

bool broadcasts(const Dims &shape, const Dims &result) {
  return !std::ranges::equal(shape, result, [](const Dim &a, const Dim &b) {
    return a != 1 || b == 1;
  });
}

/// Whether an elementwise op gives zero where the sparse operands that
/// `isAbsent` picks store nothing.
template <typename Filter>
bool givesZero(const OpInfo &op, std::span<const StorageType> storages,
               std::span<const Known> values, Filter isAbsent) {
  Known known[] = {kUnknown, kUnknown, kUnknown};
  for (size_t i = 0; i < storages.size(); ++i)
    known[i] = !storages[i].isSparse() ? values[i] : isAbsent(i) ? 0 : kUnknown;
  return op.givesZero(known[0], known[1], known[2]);
}

/// The storage in which sparse operands meet. As in MXNet, there is none for
/// row_sparse and another format.
std::optional<StorageType>
commonStorage(std::span<const StorageType> storages) {
  StorageType common;
  for (const StorageType &storage : storages) {
    if (!storage.isSparse())
      continue;
    if (common.isSparse() && common.levels != storage.levels &&
        (common.storesSlices() || storage.storesSlices()))
      return std::nullopt;
    common = common.isSparse() ? common.widenedFor(storage) : storage;
  }
  return common;
}

/// Splitting axes would tie slices and concatenations to the blocks' edges.
StorageType unsplit(const StorageType &storage) {
  return storage.splitsAxes() ? storage.compressedAlong(0) : storage;
}

StorageChoice product(const StorageType &lhs, const StorageType &rhs) {
  if (lhs.storesRows())
    return {{lhs, rhs}, lhs, 0};
  auto storesEntries = [](const StorageType &storage) {
    return storage.isSparse() && !storage.storesSlices();
  };
  if (!storesEntries(lhs) || !storesEntries(rhs))
    return {{lhs, rhs}};
  return {{lhs.compressedAlong(0), rhs.compressedAlong(0)},
          lhs.widenedFor(rhs).compressedAlong(0)};
}

bool areMatrices(const StorageCall &c) {
  return c.call.operands[0].rank() == 2 && c.call.operands[1].rank() == 2;
}

} // namespace

StorageChoice chooseStorage(OpCall &call, std::vector<StorageType> storages,
                            std::vector<Known> values) {
  StorageCall c{call, call.infer().front().shape, std::move(storages),
                std::move(values)};
  for (size_t i = 0; i < c.storages.size(); ++i)
    if (c.storages[i].isSparse() &&
        c.storages[i].rank() != call.operands[i].rank())
      fail(ErrorKind::Value, call.op->name, ": the storage ",
           c.storages[i].text(), " does not fit shape ",
           call.operands[i].shape);
  bool namesStorage =
      std::ranges::count(call.op->attributes, "storage", &Parameter::name);
  if (!namesStorage && !anySparse(c.storages))
    return {c.storages};
  return call.op->storageRule(c);
}

bool absorbs(const OpInfo &op, std::span<const StorageType> storages,
             std::span<const Known> values, size_t position) {
  return storages[position].isSparse() &&
         givesZero(op, storages, values,
                   [&](size_t i) { return i == position; });
}

StorageChoice storage_rules::fallBack(const StorageCall &c) {
  return {std::vector<StorageType>(c.storages.size()), {}, {}, true};
}

StorageChoice storage_rules::elementwise(const StorageCall &c) {
  const OpInfo &op = *c.call.op;
  std::vector<StorageType> storages = c.storages;
  bool meetsDenseArray = false;
  for (size_t i = 0; i < storages.size(); ++i) {
    const Dims &shape = c.call.operands[i].shape;
    meetsDenseArray |= !storages[i].isSparse() && !shape.empty();
    if (broadcasts(shape, c.shape))
      storages[i] = {};
  }
  std::optional<StorageType> common = commonStorage(storages);
  if (!common || !common->isSparse() ||
      !givesZero(op, storages, c.values, [](size_t) { return true; })) {
    StorageChoice choice = fallBack(c);
    // Whoever adds a dense array expects a dense result.
    choice.fallsBack = !meetsDenseArray;
    return choice;
  }

  std::vector<int> absorbing;
  for (size_t i = 0; i < storages.size(); ++i)
    if (absorbs(op, storages, c.values, i))
      absorbing.push_back(i);
  if (absorbing.size() == 1)
    return {storages, storages[absorbing[0]], absorbing[0]};
  for (StorageType &storage : storages)
    if (storage.isSparse())
      storage = *common;
  return {storages, *common};
}

StorageChoice storage_rules::total(const StorageCall &c) {
  const StorageType &input = c.storages[0];
  const Ints &axes = c.call.get<Ints>("axes");
  bool keepsEntries = axes.empty() || (input.storesRows() && axes[0] != 0 &&
                                       c.call.get<bool>("keepdims"));
  return keepsEntries ? onFirst(c, input, input, 0) : onFirst(c, input, {});
}

StorageChoice storage_rules::matmul(const StorageCall &c) {
  return areMatrices(c) ? product(c.storages[0], c.storages[1]) : fallBack(c);
}

StorageChoice storage_rules::fullyConnected(const StorageCall &c) {
  if (!areMatrices(c))
    return fallBack(c);
  StorageChoice choice = onFirst(c, c.storages[0], {});
  choice.operands[1] = c.storages[1];
  choice.fallsBack = anySparse(std::span(c.storages).subspan(2));
  return choice;
}

StorageChoice storage_rules::reshape(const StorageCall &c) {
  const StorageType &input = c.storages[0];
  const Dims &from = c.call.operands[0].shape;
  // If all other sizes are equal, so is the last one, unless there are no
  // elements.
  int64_t differences = 0;
  for (size_t axis = 0; axis < std::min(from.size(), c.shape.size()); ++axis)
    differences += from[axis] == 0 ? 2 : from[axis] != c.shape[axis];
  if (from.size() == c.shape.size() && differences <= 1)
    return onFirst(c, input, input, 0);

  auto rowSize = [](const Dims &shape) {
    return mlarr::product(std::span(shape).subspan(1));
  };
  if (!input.storesRows() || c.shape.empty() ||
      (from[0] != c.shape[0] &&
       (rowSize(from) != rowSize(c.shape) || rowSize(from) == 0)))
    return fallBack(c);
  StorageType result = input;
  result.levels = StorageType::rows(c.shape.size()).levels;
  return onFirst(c, input, result, 0);
}

StorageChoice storage_rules::transpose(const StorageCall &c) {
  const StorageType &input = c.storages[0];
  return onFirst(c, input, input.transposed(c.call.get<Ints>("axes")), 0);
}

StorageChoice storage_rules::slice(const StorageCall &c) {
  return onFirst(c, unsplit(c.storages[0]), unsplit(c.storages[0]));
}

StorageChoice storage_rules::concatenate(const StorageCall &c) {
  std::optional<StorageType> common = commonStorage(c.storages);
  if (!common || !std::ranges::all_of(c.storages, &StorageType::isSparse))
    return fallBack(c);
  StorageType result = unsplit(*common);
  int64_t axis = c.call.get<int64_t>("axis"), level = result.levelOf(axis);
  if (level >= result.depth())
    return fallBack(c);
  const Dim &length = c.shape[axis];
  if (!result.levels[level].isDense() &&
      (!length.isStatic() ||
       length.constantTerm() > std::numeric_limits<int32_t>::max()))
    result.coordinates = DType::Int64;
  return {std::vector(c.storages.size(), result), result};
}

StorageChoice storage_rules::gather(const StorageCall &c) {
  const StorageType &input = c.storages[0];
  int64_t axis = c.call.get<int64_t>("axis"), count = c.storages.size() - 1;
  if (!input.isSparse())
    return fallBack(c);
  if (count == input.rank() || (input.storesRows() && axis == 0 && count == 1))
    return onFirst(c, input, {});
  if (input.rank() != 2 || input.storesSlices())
    return fallBack(c);
  StorageType lines = input.compressedAlong(axis);
  return onFirst(c, lines, c.shape.size() == 2 ? lines : StorageType());
}

StorageChoice storage_rules::convert(const StorageCall &c) {
  StorageType result = namedStorage(c);
  bool keeps = result.isSparse() && result == c.storages[0];
  return {c.storages, result, keeps ? std::optional(0) : std::nullopt};
}

StorageChoice storage_rules::sample(const StorageCall &c) {
  StorageType result = namedStorage(c);
  bool isWhole = !broadcasts(c.call.operands[0].shape, c.shape);
  return {{isWhole ? c.storages[0] : StorageType(), result},
          result,
          result == c.storages[1] ? std::optional(1) : std::nullopt};
}

StorageChoice storage_rules::build(const StorageCall &c) {
  return {std::vector<StorageType>(c.storages.size()), namedStorage(c)};
}

StorageChoice storage_rules::component(const StorageCall &c) {
  return {{namedStorage(c)}};
}

} // namespace mlarr
