// From any storage to any other.
#include "lowering/sparse/kernels/Kernels.h"

using namespace mlir;

namespace mlarr::sparse {
namespace {

/// A table with a place for every key beats sorting up to this many places for
/// each key.
constexpr int64_t kTablePlacesPerKey = 16;

Expr isNonzero(Expr x) { return castTo(x, DType::Bool); }

Expr zeros(Expr like, ArrayRef<Size> shape) {
  return broadcastTo(like.constant(0), shape);
}

SmallVector<int64_t> levelAxes(const StorageType &storage) {
  return llvm::map_to_vector(storage.levels,
                             [](const Level &level) { return level.axis; });
}

/// A dense tensor with an axis for each level.
Expr inLevels(const Stored &x, const StorageType &storage) {
  Sizes sizes = levelSizesOf(x.builder(), storage, x.shape), split;
  SmallVector<int64_t> order(sizes.size());
  for (int64_t axis = 0; axis < x.rank(); ++axis)
    for (auto [number, level] : llvm::enumerate(storage.levels))
      if (level.axis == axis) {
        order[number] = split.size();
        split.push_back(sizes[number]);
      }
  Expr tensor = storage.splitsAxes() ? reshape(x.values, split) : x.values;
  return apply<TransposeOp>(tensor, order);
}

Stored fromDense(const Stored &x, const StorageType &storage) {
  ImplicitLocOpBuilder &builder = x.builder();
  Sizes sizes = levelSizesOf(builder, storage, x.shape);
  int64_t depth = storage.depth();
  Sizes blocks(sizes.begin() + depth - 1, sizes.end());
  if (uniformValue(x.values) == 0) {
    blocks[0] = asValue(builder, builder.getIndexAttr(0));
    return fromKeys(storage, x.shape, iota(builder, blocks[0], 0),
                    zeros(x.values, blocks));
  }
  Expr levels = inLevels(x, storage);
  if (storage.isCompressedMatrix())
    return compressRows(levels, storage, x.shape);
  blocks[0] = productOf(builder, ArrayRef(sizes).take_front(depth));
  Expr all = reshape(levels, blocks);
  auto inner = llvm::to_vector(llvm::seq<int64_t>(1, all.rank()));
  Expr keys = truePositions(apply<SumOp>(isNonzero(all), inner, false));
  return fromKeys(storage, x.shape, keys, gather(all, keys, 0));
}

/// Distinct scalar entries, sorted in some order of the axes, for a storage
/// that has no blocks and splits no axis.
Stored reordered(const StorageType &storage, ArrayRef<Size> shape,
                 ArrayRef<Expr> coordinates, Expr values) {
  Sizes sizes = levelSizesOf(values.builder(), storage, shape);
  // Entries that tie on all other levels are in order on the last one.
  ArrayRef<Expr> leading = coordinates.drop_back();
  Size bound = productOf(values.builder(), ArrayRef(sizes).drop_back());
  Exprs carried{values, castTo(coordinates.back(), storage.coordinates)};
  if (leading.size() > 1)
    carried.append(leading.begin(), leading.end());
  Expr keys = keysOf(leading, sizes);
  if (auto widening = keys.value().getDefiningOp<CastOp>())
    keys = {keys.builder(), widening.getInput()};
  Exprs sorted = sortByKeys(keys, bound, carried);
  sorted[0] = asIndex(sorted[0]);
  Exprs levels(leading.size() > 1 ? ArrayRef(sorted).drop_front(3)
                                  : ArrayRef(sorted).take_front());
  levels.push_back(asIndex(sorted[2]));
  return fromSorted(storage, shape, levels, sorted[1]);
}

Stored recompressed(const Stored &x, const StorageType &storage) {
  Exprs coordinates = axisCoordinates(x);
  Expr values = x.values;
  if (x.storage.hasBlocks()) {
    Expr kept = truePositions(flattened(isNonzero(values)));
    for (Expr &own : coordinates)
      own = gather(flattened(broadcastTo(own, x.valuesShape())), kept, 0);
    values = gather(flattened(values), kept, 0);
  }
  if (storage.hasBlocks() || storage.splitsAxes())
    return fromEntries(storage, x.shape, coordinates, values);
  coordinates = toLevels(storage, coordinates);
  if (levelAxes(storage) == levelAxes(x.storage))
    return fromSorted(storage, x.shape, coordinates, values);
  if (x.rank() == 1)
    return fromUnsorted(storage, x.shape, coordinates, values);
  return reordered(storage, x.shape, coordinates, values);
}

std::pair<Expr, Expr> rankBySorting(Expr keys, Size bound) {
  Expr places = iota(keys.builder(), keys.size(0), 0);
  Exprs sorted = sortByKeys(keys, bound, places);
  Expr isFirst = startsRun(sorted[0]);
  return {gather(sorted[0], truePositions(isFirst), 0),
          scatter(zerosLike(keys), castTo(runNumbers(isFirst), keys.dtype()),
                  sorted[1], 0, /*accumulate=*/false)};
}

} // namespace

std::pair<Expr, Expr> rankKeys(Expr keys, Size bound) {
  ImplicitLocOpBuilder &builder = keys.builder();
  Expr isDense = fromSize(builder, bound) <=
                 fromSize(builder, keys.size(0)) * kTablePlacesPerKey;
  Type type = keys.type().clone({ShapedType::kDynamic});
  auto choice = builder.create<CondOp>(TypeRange{type, type}, isDense.value());
  for (auto [region, rank] : llvm::zip(
           choice->getRegions(), std::array{rankByTable, rankBySorting})) {
    OpBuilder::InsertionGuard guard(builder);
    builder.createBlock(&region);
    auto [distinct, ranks] = rank(keys, bound);
    builder.create<YieldOp>(
        asValues({withType(distinct, type), withType(ranks, type)}));
  }
  return {{builder, choice.getResult(0)}, {builder, choice.getResult(1)}};
}

Stored fromEntries(const StorageType &storage, ArrayRef<Size> shape,
                   Exprs coordinates, Expr values) {
  ImplicitLocOpBuilder &builder = values.builder();
  if (!storage.storesRows() || coordinates.size() > 1) {
    Sizes spread = values.shape();
    for (Expr &own : coordinates)
      own = flattened(
          broadcastTo(withTrailingAxes(own, spread.size() - 1), spread));
    for (size_t axis = 1; axis < spread.size(); ++axis)
      coordinates.push_back(flattened(iota(builder, spread, axis)));
    coordinates = toLevels(storage, coordinates);
    values = flattened(values);
  }

  Sizes sizes = levelSizesOf(builder, storage, shape);
  int64_t depth = storage.depth();
  auto [keys, ranks] =
      rankKeys(keysOf(ArrayRef(coordinates).take_front(depth), sizes),
               productOf(builder, ArrayRef(sizes).take_front(depth)));
  coordinates.erase(coordinates.begin(), coordinates.begin() + depth - 1);
  coordinates[0] = ranks;
  sizes.erase(sizes.begin(), sizes.begin() + depth - 1);
  sizes[0] = keys.size(0);
  Expr terms = widened(values);
  Expr sums = scatter(zeros(terms, sizes), terms, coordinates, 0,
                      /*accumulate=*/true);
  return fromKeys(storage, shape, keys, castTo(sums, values.dtype()));
}

Stored fromUnsorted(const StorageType &storage, ArrayRef<Size> shape,
                    ArrayRef<Expr> coordinates, Expr values) {
  ImplicitLocOpBuilder &builder = values.builder();
  Sizes sizes = levelSizesOf(builder, storage, shape);
  sizes.truncate(storage.depth());
  Expr keys = keysOf(coordinates, sizes);
  Exprs sorted = sortByKeys(keys, productOf(builder, sizes),
                            iota(builder, keys.size(0), 0));
  return fromKeys(storage, shape, sorted[0], gather(values, sorted[1], 0));
}

Expr toDense(const Stored &x) {
  if (!x.storage.isSparse())
    return x.values;
  if (!x.storage.storesRows())
    return densify(x);
  return scatter(zeros(x.values, x.shape), x.values, asIndex(x.indices[0]), 0,
                 /*accumulate=*/false);
}

Stored convert(const Stored &x, const StorageType &storage) {
  if (!storage.isSparse())
    return {storage, x.shape, {}, toDense(x)};
  if (!x.storage.isSparse())
    return fromDense(x, storage);
  if (x.storage.levels != storage.levels)
    return recompressed(x, storage);
  Stored result = x;
  result.storage = storage;
  for (auto [array, part] : llvm::zip(result.indices, storage.parts()))
    array = part.isPositions ? narrowedPositions(array, x.count(), part.dtype)
                             : castTo(array, part.dtype);
  return result;
}

} // namespace mlarr::sparse
