// The sparse kernels that are compositions of dense primitives.
#include "lowering/gpu/sparse/Kernels.h"

using namespace mlir;

namespace mlarr::device {
namespace {

using sparse::asIndex;
using sparse::flattened;
using sparse::runNumbers;
using sparse::truePositions;

Expr zerosOf(ImplicitLocOpBuilder &builder, DType dtype, ArrayRef<Size> shape) {
  return broadcastTo(scalar(builder, dtype, 0), shape);
}

Expr keysOfEntries(const Stored &x) {
  return sparse::keysOf(sparse::levelCoordinates(x), x.levelSizes());
}

/// Where each of `keys` is among the sorted `stored`, or -1.
Expr slotsIn(Expr stored, Expr keys) {
  Expr slots = apply<SearchsortedOp>(stored, keys, false);
  return where(apply<SearchsortedOp>(stored, keys, true) > slots, slots, -1);
}

/// For each element of consecutive ranges, its range and its source.
struct Expansion {
  Expansion(Expr begins, Expr positions, Size total)
      : ranges(device::parentsOf(positions, total)),
        sources(iota(begins.builder(), total, 0) +
                asIndex(gather(begins, ranges, 0)) -
                asIndex(gather(positions, ranges, 0))) {}

  Expr ranges, sources;
};

} // namespace

Expr densify(const Stored &x) {
  return scatter(zerosOf(x.builder(), x.values.dtype(), x.shape), x.values,
                 sparse::axisCoordinates(x), 0, /*accumulate=*/false);
}

Expr sumAlong(const Stored &x, Axes axes) {
  DType dtype = hasFloats(x.values) ? DType::Float64 : x.values.dtype();
  Exprs coordinates = sparse::axisCoordinates(x), kept;
  Sizes shape;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (llvm::is_contained(axes, axis))
      continue;
    kept.push_back(broadcastTo(coordinates[axis], x.valuesShape()));
    shape.push_back(x.shape[axis]);
  }
  return scatter(zerosOf(x.builder(), dtype, shape), castTo(x.values, dtype),
                 kept, 0, /*accumulate=*/true);
}

/// Fusion makes this one reduction, which reads both rows in place.
Expr dotRowsAt(Expr lhs, Expr rhs, const Stored &pattern) {
  Exprs at = sparse::axisCoordinates(pattern);
  Expr terms = gather(lhs, at[0], 0) * gather(rhs, at[1], 0);
  return broadcastTo(apply<SumOp>(terms, Axes{terms.rank() - 1}, false),
                     pattern.valuesShape());
}

Stored compressRows(Expr levels, const StorageType &storage, Sizes shape) {
  Expr all = flattened(levels), keys = truePositions(castTo(all, DType::Bool));
  return sparse::fromKeys(storage, shape, keys, gather(all, keys, 0));
}

/// Each entry finds its place in the result by a search of the other matrix.
Stored mergeMatrices(const Stored &a, const Stored &b, bool needsBoth,
                     DType dtype, const ElementFunction &function) {
  Expr keysA = keysOfEntries(a), keysB = keysOfEntries(b);
  Expr isShared = slotsIn(keysA, keysB) >= 0;
  Expr keys = gather(keysB, truePositions(needsBoth ? isShared : ~isShared), 0);
  if (!needsBoth)
    keys = device::sortByKeys(concatenate({keysA, keys}, 0), {})[0];
  Expr values = device::combineBlocks(
      {a.values, b.values}, {slotsIn(keysA, keys), slotsIn(keysB, keys)}, dtype,
      function);
  return sparse::fromKeys(a.storage, a.shape, keys, values);
}

/// Expands all the products, sorts them by place and adds them up.
Stored multiplyMatrices(const Stored &lhs, const Stored &rhs,
                        const StorageType &storage) {
  ImplicitLocOpBuilder &builder = lhs.builder();
  Exprs left = sparse::axisCoordinates(lhs);
  Exprs right = sparse::axisCoordinates(rhs);
  Expr begins = apply<SearchsortedOp>(right[0], left[1], false);
  Expr lengths = apply<SearchsortedOp>(right[0], left[1], true) - begins;
  Expr positions = concatenate(
      {zerosOf(builder, DType::Int64, Size(builder.getIndexAttr(1))),
       apply<CumsumOp>(lengths, int64_t(0), false)},
      0);
  auto [entries, partners] = Expansion(
      begins, positions, sparse::toSize(apply<SumOp>(lengths, Axes{0}, false)));
  return sparse::fromEntries(
      storage, {lhs.shape[0], rhs.shape[1]},
      {gather(left[0], entries, 0), gather(right[1], partners, 0)},
      gather(lhs.values, entries, 0) * gather(rhs.values, partners, 0));
}

Expr parentsOf(Expr positions, Size count) {
  Expr children = iota(positions.builder(), count, 0);
  return apply<SearchsortedOp>(asIndex(positions), children, true) - 1;
}

Exprs copyRanges(ArrayRef<Expr> vectors, Expr begins, Expr positions,
                 Size total) {
  Expr sources = Expansion(begins, positions, total).sources;
  return llvm::map_to_vector<3>(
      vectors, [&](Expr vector) { return gather(vector, sources, 0); });
}

Exprs sortByKeys(Expr keys, ArrayRef<Expr> others) {
  Expr order = apply<ArgsortOp>(keys, int64_t(0), false);
  Exprs sorted{gather(keys, order, 0)};
  for (Expr other : others)
    sorted.push_back(gather(other, order, 0));
  return sorted;
}

std::pair<Expr, Expr> rankByTable(Expr keys, Size bound) {
  // A sum of integers needs no sort.
  Expr counts = zerosOf(keys.builder(), DType::Int64, bound);
  Expr occurs = scatter(counts, counts.constant(1), asIndex(keys), 0,
                        /*accumulate=*/true) > 0;
  return {castTo(truePositions(occurs), keys.dtype()),
          castTo(gather(runNumbers(occurs), asIndex(keys), 0), keys.dtype())};
}

} // namespace mlarr::device
