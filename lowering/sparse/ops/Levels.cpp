// Between the levels of any storage and a sorted list of entries.
#include "dialect/rules/Error.h"
#include "lowering/sparse/kernels/Kernels.h"

#include <limits>

using namespace mlir;

namespace mlarr::sparse {
namespace {

Expr quotient(Expr a, Expr b) { return apply<FloorDivideOp>(a, b); }

/// Where the children of each of `count` parents begin, and where the last end.
Expr positionsOf(Expr sortedParents, Size count, DType dtype) {
  ImplicitLocOpBuilder &builder = sortedParents.builder();
  Expr parents =
      iota(builder, addSizes(builder, count, builder.getIndexAttr(1)), 0);
  return narrowedPositions(apply<SearchsortedOp>(sortedParents, parents, false),
                           sortedParents.size(0), dtype);
}

} // namespace

Sizes levelSizesOf(ImplicitLocOpBuilder &builder, const StorageType &storage,
                   ArrayRef<Size> shape) {
  Sizes sizes;
  for (const Level &level : storage.levels) {
    Size size = shape[level.axis];
    sizes.push_back(level.modulus   ? builder.getIndexAttr(level.modulus)
                    : level.divisor ? divideSize(builder, size, level.divisor)
                                    : size);
  }
  return sizes;
}

Sizes Stored::levelSizes() const {
  return levelSizesOf(builder(), storage, shape);
}

Sizes Stored::valuesShape() const {
  Sizes sizes = levelSizes();
  sizes.erase(sizes.begin(), sizes.begin() + depth() - 1);
  sizes[0] = count();
  return sizes;
}

size_t Stored::partOf(int64_t level, bool isPositions) const {
  std::vector<IndexArray> parts = storage.parts();
  auto isWanted = [&](const IndexArray &part) {
    return part.level == level && part.isPositions == isPositions;
  };
  return llvm::find_if(parts, isWanted) - parts.begin();
}

Stored Stored::withValues(Expr others) const {
  return {storage, shape, indices, broadcastTo(others, valuesShape())};
}

Stored Stored::transposed(Axes axes) const {
  if (!storage.isSparse())
    return dense(apply<TransposeOp>(values, axes));
  Stored result{
      storage.transposed({axes.data(), axes.size()}), {}, indices, values};
  for (int64_t axis : axes)
    result.shape.push_back(shape[axis]);
  return result;
}

bool Stored::sharesPattern(const Stored &other) const {
  return storage.levels == other.storage.levels &&
         asValues(indices) == asValues(other.indices);
}

Expr clipped(Expr index, Size size) {
  if (index.dtype() == DType::UInt64)
    index =
        minimum(index, castTo(fromSize(index.builder(), size), index.dtype()));
  return maximum(minimum(asIndex(index), fromSize(index.builder(), size) - 1),
                 0);
}

Size toSize(Expr scalar) {
  ImplicitLocOpBuilder &builder = scalar.builder();
  return builder
      .create<ToSizeOp>(builder.getIndexType(), asIndex(scalar).value())
      .getResult();
}

Expr flattened(Expr x) {
  return x.rank() == 1 ? x : reshape(x, productOf(x.builder(), x.shape()));
}

Expr withTrailingAxes(Expr x, int64_t count) {
  return count ? expandDims(
                     x, llvm::to_vector(llvm::seq(x.rank(), x.rank() + count)))
               : x;
}

Expr truePositions(Expr flags) {
  Size count = toSize(apply<SumOp>(asIndex(flags), Axes{0}, false));
  auto [statics, dynamics] = splitSizes(count);
  return apply<NonzeroOp>(flags, dynamics, statics);
}

Expr narrowedPositions(Expr positions, Size total, DType dtype) {
  if (dtype == DType::Int32 && positions.dtype() != dtype) {
    Expr count = fromSize(positions.builder(), total);
    positions.builder().create<CheckOp>(
        count <= std::numeric_limits<int32_t>::max(), asValues(count),
        uint32_t(ErrorKind::Value), kTooManyEntries);
  }
  return castTo(positions, dtype);
}

Exprs levelCoordinates(const Stored &x) {
  Sizes sizes = x.levelSizes();
  Exprs coordinates(x.depth());
  // Each entry's position in the current level; null while it is its own.
  Expr place;
  auto atPlace = [&](Expr array) {
    return asIndex(place ? gather(array, place, 0) : array);
  };
  for (int64_t level = x.depth() - 1; level >= 0; --level) {
    LevelFormat format = x.storage.levels[level].format;
    if (format == LevelFormat::Dense) {
      coordinates[level] = place;
      if (level == 0)
        break;
      Expr size = fromSize(x.builder(), sizes[level]);
      place = quotient(place, size);
      coordinates[level] = coordinates[level] - place * size;
      continue;
    }
    Expr own = x.indices[x.partOf(level, false)];
    coordinates[level] = atPlace(own);
    if (format == LevelFormat::Compressed && level > 0)
      place = atPlace(parentsOf(x.indices[x.partOf(level, true)], own.size(0)));
  }
  return coordinates;
}

Exprs axisCoordinates(const Stored &x) {
  Sizes sizes = x.levelSizes();
  Exprs outer = levelCoordinates(x), coordinates(x.rank());
  int64_t levels = sizes.size();
  for (auto [number, level] : llvm::enumerate(x.storage.levels)) {
    int64_t at = number;
    Expr own = at < x.depth() ? outer[at] : iota(x.builder(), sizes[at], 0);
    own = withTrailingAxes(own, levels - std::max(x.depth(), at + 1));
    if (level.divisor)
      own = own * double(level.divisor);
    Expr &sum = coordinates[level.axis];
    sum = sum ? sum + own : own;
  }
  return coordinates;
}

Exprs toLevels(const StorageType &storage, ArrayRef<Expr> coordinates) {
  Exprs result;
  for (const Level &level : storage.levels) {
    Expr own = coordinates[level.axis];
    if (level.divisor)
      own = quotient(own, own.constant(level.divisor));
    else if (level.modulus)
      own = apply<ModOp>(own, own.constant(level.modulus));
    result.push_back(own);
  }
  return result;
}

Expr keysOf(ArrayRef<Expr> coordinates, ArrayRef<Size> levelSizes) {
  Expr keys = coordinates.front();
  for (size_t level = 1; level < coordinates.size(); ++level)
    keys =
        keys * fromSize(keys.builder(), levelSizes[level]) + coordinates[level];
  return keys;
}

Stored fromSorted(const StorageType &storage, ArrayRef<Size> shape,
                  ArrayRef<Expr> coordinates, Expr values) {
  ImplicitLocOpBuilder &builder = values.builder();
  Stored x{storage, Sizes(shape), {}, values};
  Sizes sizes = x.levelSizes();
  // Each entry's position in the level above, which has `parents` of them.
  Expr place;
  Size parents = builder.getIndexAttr(1);
  for (int64_t number = 0; number < x.depth(); ++number) {
    const Level &level = storage.levels[number];
    Expr own = coordinates[number];
    Expr key = place ? place * fromSize(builder, sizes[number]) + own : own;
    if (level.isDense()) {
      place = key;
      parents = multiplySizes(builder, parents, sizes[number]);
      continue;
    }
    Expr above = place;
    place = iota(builder, own.size(0), 0);
    if (level.unique && number + 1 < x.depth()) {
      Expr isFirst = startsRun(key), firsts = truePositions(isFirst);
      own = gather(own, firsts, 0);
      above = above ? gather(above, firsts, 0) : above;
      place = runNumbers(isFirst);
    }
    if (level.format == LevelFormat::Compressed && above)
      x.indices.push_back(positionsOf(above, parents, storage.positions));
    x.indices.push_back(castTo(own, storage.coordinates));
    parents = own.size(0);
  }
  return x;
}

Stored fromKeys(const StorageType &storage, ArrayRef<Size> shape, Expr keys,
                Expr values) {
  Sizes sizes = levelSizesOf(keys.builder(), storage, shape);
  Exprs coordinates(storage.depth());
  keys = asIndex(keys);
  for (int64_t level = storage.depth() - 1; level > 0; --level) {
    Expr size = fromSize(keys.builder(), sizes[level]);
    Expr above = quotient(keys, size);
    coordinates[level] = keys - above * size;
    keys = above;
  }
  coordinates[0] = keys;
  return fromSorted(storage, shape, coordinates, values);
}

Stored filtered(const Stored &x, Expr flags) {
  Expr kept = truePositions(flags), values = gather(x.values, kept, 0);
  if (x.storage.isCompressedMatrix()) {
    Expr positions = apply<SearchsortedOp>(kept, asIndex(x.indices[0]), false);
    return {
        x.storage,
        x.shape,
        {castTo(positions, x.storage.positions), gather(x.indices[1], kept, 0)},
        values};
  }
  Exprs coordinates = levelCoordinates(x);
  for (Expr &own : coordinates)
    own = gather(own, kept, 0);
  return fromSorted(x.storage, x.shape, coordinates, values);
}

Expr startsRun(Expr sorted) {
  Expr place = iota(sorted.builder(), sorted.size(0), 0);
  return isEqual(place, 0) | ~isEqual(sorted, gather(sorted, place - 1, 0));
}

Expr runNumbers(Expr starts) {
  return apply<CumsumOp>(asIndex(starts), int64_t(0), false) - 1;
}

} // namespace mlarr::sparse
