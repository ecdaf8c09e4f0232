// Reading parts of sparse tensors, and joining them.
#include "lowering/sparse/kernels/Kernels.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace mlarr::sparse {
namespace {

/// The place of each query in `keys`, or -1.
Expr slotsOf(Expr keys, Expr queries) {
  Expr slots =
      apply<SearchsortedOp>(keys, castTo(queries, keys.dtype()), false);
  slots = where(slots < fromSize(keys.builder(), keys.size(0)), slots, -1);
  return where(isEqual(asIndex(takeOrZero(keys, slots)), queries), slots, -1);
}

Expr sliceVector(Expr x, Size offset, Size size) {
  return sliceAxis(x, 0, offset, size);
}

Expr elementOf(Expr vector, Size place) {
  return gather(vector, fromSize(vector.builder(), place), 0);
}

/// `count` adjacent rows of a CSR matrix, which cost only their entries.
Stored lineRange(Stored x, Size first, Size count) {
  ImplicitLocOpBuilder &builder = x.builder();
  // An empty window may start anywhere.
  Expr lines =
      iota(builder, addSizes(builder, count, builder.getIndexAttr(1)), 0);
  Expr positions = gather(x.indices[0], lines + fromSize(builder, first), 0);
  Expr begin = elementOf(positions, builder.getIndexAttr(0));
  Size offset = toSize(begin);
  Size length = toSize(elementOf(positions, count) - begin);
  x.indices = {positions - begin, sliceVector(x.indices[1], offset, length)};
  x.values = sliceVector(x.values, offset, length);
  x.shape[x.storage.levels[0].axis] = count;
  return x;
}

/// An axis of a window.
struct Stretch {
  Size offset, size;
  int64_t stride;

  bool covers(Size whole) const {
    return stride == 1 && isEqualConstantIntOrValue(size, whole);
  }
  Expr distance(Expr coordinate) const {
    Expr start = fromSize(coordinate.builder(), offset);
    return stride > 0 ? coordinate - start : start - coordinate;
  }
  Expr step(Expr like) const {
    return fromSize(like.builder(),
                    like.builder().getIndexAttr(std::abs(stride)));
  }
  Expr moved(Expr coordinate) const {
    Expr far = distance(coordinate);
    return std::abs(stride) == 1 ? far : apply<FloorDivideOp>(far, step(far));
  }
  Expr holds(Expr coordinate) const {
    Expr place = moved(coordinate);
    Expr inside = (place >= 0) & (place < fromSize(place.builder(), size));
    return std::abs(stride) == 1
               ? inside
               : inside & isEqual(place * step(place), distance(coordinate));
  }
};

Stored sliceEntries(Stored x, ArrayRef<Stretch> stretches) {
  Exprs coordinates = levelCoordinates(x);
  Expr flags;
  bool keepsOrder = true;
  for (auto [own, stretch, size] :
       llvm::zip(coordinates, stretches, x.levelSizes())) {
    if (stretch.covers(size))
      continue;
    flags = flags ? flags & stretch.holds(own) : stretch.holds(own);
    own = stretch.moved(own);
    keepsOrder &= stretch.stride > 0;
  }
  if (!flags)
    return x;
  bool keepsLines = stretches[0].covers(x.levelSizes()[0]);
  for (auto [level, stretch] : llvm::zip(x.storage.levels, stretches))
    x.shape[level.axis] = stretch.size;
  if (x.storage.isCompressedMatrix() && keepsLines && keepsOrder) {
    x.indices[1] = castTo(coordinates[1], x.storage.coordinates);
    return filtered(x, flags);
  }
  Expr kept = truePositions(flags);
  for (Expr &own : coordinates)
    own = gather(own, kept, 0);
  return (keepsOrder ? fromSorted : fromUnsorted)(
      x.storage, x.shape, coordinates, gather(x.values, kept, 0));
}

Stored stackedLines(ArrayRef<Stored> parts, Sizes shape) {
  ImplicitLocOpBuilder &builder = parts[0].builder();
  Exprs positions, coordinates, values;
  Size total = builder.getIndexAttr(0);
  for (const Stored &part : parts) {
    Expr starts = sliceVector(part.indices[0], builder.getIndexAttr(0),
                              part.levelSizes()[0]);
    positions.push_back(asIndex(starts) + fromSize(builder, total));
    coordinates.push_back(part.indices[1]);
    values.push_back(part.values);
    total = addSizes(builder, total, part.count());
  }
  positions.push_back(expandDims(fromSize(builder, total), 0));
  const StorageType &storage = parts[0].storage;
  return {
      storage,
      shape,
      {narrowedPositions(concatenate(positions, 0), total, storage.positions),
       concatenate(coordinates, 0)},
      concatenate(values, 0)};
}

} // namespace

Expr elementsAt(const Stored &x, ArrayRef<Expr> coordinates) {
  ImplicitLocOpBuilder &builder = x.builder();
  Sizes sizes = x.levelSizes();
  Exprs levels = toLevels(x.storage, coordinates);
  // The key of an element within all levels has the shape of the result.
  Sizes shape = keysOf(levels, sizes).shape();
  for (Expr &own : levels)
    own = flattened(broadcastTo(own, shape));
  Expr slots = slotsOf(keysOf(levelCoordinates(x), sizes),
                       keysOf(ArrayRef(levels).take_front(x.depth()), sizes));
  if (x.storage.hasBlocks()) {
    levels[x.depth() - 1] = slots;
    Expr places = keysOf(ArrayRef(levels).drop_front(x.depth() - 1),
                         ArrayRef(sizes).drop_front(x.depth() - 1));
    slots = where(slots < 0, scalar(builder, DType::Int64, -1), places);
  }
  return reshape(takeOrZero(flattened(x.values), slots), shape);
}

Expr rowsAt(const Stored &x, Expr rows) {
  Sizes shape = rows.shape();
  shape.append(x.shape.begin() + 1, x.shape.end());
  Expr slots = slotsOf(x.indices[0], flattened(asIndex(rows)));
  return reshape(takeOrZero(x.values, slots), shape);
}

Stored linesAt(const Stored &x, Expr lines) {
  Expr begins = asIndex(gather(x.indices[0], lines, 0));
  Expr lengths = asIndex(gather(x.indices[0], lines + 1, 0)) - begins;
  Expr ends = apply<CumsumOp>(lengths, int64_t(0), false);
  Expr positions = concatenate({expandDims(ends.constant(0), 0), ends}, 0);
  Size total = toSize(elementOf(positions, lines.size(0)));
  Exprs copies = copyRanges({x.indices[1], x.values}, begins, positions, total);
  Stored result{x.storage, x.shape, {}, copies[1]};
  result.indices = {narrowedPositions(positions, total, x.storage.positions),
                    copies[0]};
  result.shape[x.storage.levels[0].axis] = lines.size(0);
  return result;
}

Stored sliceOf(Stored x, const StridedWindow &window) {
  ImplicitLocOpBuilder &builder = x.builder();
  SmallVector<Stretch> stretches;
  for (const Level &level : x.storage.levels)
    stretches.push_back({window.offsets[level.axis], window.sizes[level.axis],
                         window.strides[level.axis]});
  Stretch &outer = stretches[0];
  if (x.storage.isCompressedMatrix() && !outer.covers(x.levelSizes()[0])) {
    Expr lines = iota(builder, outer.size, 0);
    lines = lines * fromSize(builder, builder.getIndexAttr(outer.stride));
    x = outer.stride == 1 ? lineRange(x, outer.offset, outer.size)
                          : linesAt(x, lines + fromSize(builder, outer.offset));
    outer = {builder.getIndexAttr(0), x.levelSizes()[0], 1};
  }
  x = sliceEntries(x, ArrayRef(stretches).take_front(x.depth()));

  StridedWindow inner{{builder.getIndexAttr(0)}, {x.values.size(0)}, {1}};
  for (const Stretch &stretch : llvm::drop_begin(stretches, x.depth())) {
    inner.offsets.push_back(stretch.offset);
    inner.sizes.push_back(stretch.size);
    inner.strides.push_back(stretch.stride);
  }
  if (x.storage.hasBlocks())
    x.values = slice(x.values, inner);
  x.shape = window.sizes;
  return x;
}

Stored concatenation(ArrayRef<Stored> parts, int64_t axis) {
  ImplicitLocOpBuilder &builder = parts[0].builder();
  const StorageType &storage = parts[0].storage;
  int64_t joined = storage.levelOf(axis);
  Sizes shape = parts[0].shape, offsets;
  shape[axis] = builder.getIndexAttr(0);
  for (const Stored &part : parts) {
    offsets.push_back(shape[axis]);
    shape[axis] = addSizes(builder, shape[axis], part.shape[axis]);
  }
  if (storage.isCompressedMatrix() && joined == 0)
    return stackedLines(parts, shape);

  SmallVector<Exprs> levels(storage.depth());
  Exprs values, coordinates;
  for (auto [part, offset] : llvm::zip(parts, offsets)) {
    Exprs own = levelCoordinates(part);
    own[joined] = own[joined] + fromSize(builder, offset);
    for (auto [level, piece] : llvm::zip(levels, own))
      level.push_back(piece);
    values.push_back(part.values);
  }
  for (const Exprs &pieces : levels)
    coordinates.push_back(concatenate(pieces, 0));
  return (joined == 0 ? fromSorted : fromUnsorted)(storage, shape, coordinates,
                                                   concatenate(values, 0));
}

} // namespace mlarr::sparse
