#include "lowering/sort/Networks.h"

#include "lowering/support/Transpose.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace mlarr::sorting {
namespace {

void order(Val &a, Val &b) {
  Val low = min(a, b);
  b = max(a, b);
  a = low;
}

/// Within each `span` of lanes, takes `unit` lanes from `a` and `b` in turn.
void interleave(Val &a, Val &b, int64_t unit, int64_t span) {
  int64_t lanes = a.lanes();
  auto half = [&](int64_t first) {
    SmallVector<int64_t> mask;
    for (int64_t start = first; start < lanes; start += span)
      for (int64_t part = start; part < start + span / 2; part += unit)
        for (int64_t source : {part, lanes + part})
          llvm::append_range(mask, llvm::seq(source, source + unit));
    return a.emitter().emit<vector::ShuffleOp>(a, b, mask);
  };
  Val low = half(0);
  b = half(span / 2);
  a = low;
}

/// Sorts each of two bitonic vectors. Interleaving them puts the items that are
/// to be compared next into different vectors, so no lane is wasted.
void sortLanes(Val &a, Val &b) {
  int64_t lanes = a.lanes(), segment = segmentLanes(a.elementType());
  interleave(a, b, segment, lanes);
  order(a, b);
  for (int64_t distance = segment / 2; distance > 0; distance /= 2) {
    interleave(a, b, 1, segment);
    order(a, b);
  }
  interleave(a, b, 1, segment);
  interleave(a, b, segment, lanes);
}

/// Batcher's odd-even merge sort, in each lane by itself.
void sortColumns(MutableArrayRef<Val> rows) {
  size_t count = rows.size();
  for (size_t run = 1; run < count; run *= 2)
    for (size_t distance = run; distance > 0; distance /= 2)
      for (size_t first = distance % run; first + distance < count;
           first += 2 * distance)
        for (size_t row = first; row < first + distance; ++row)
          if (row / (2 * run) == (row + distance) / (2 * run))
            order(rows[row], rows[row + distance]);
}

/// The columns of `rows`, one after the other.
Vals transposed(Vals rows) {
  size_t half = rows.size() / 2;
  for (size_t round = 1; round < rows.size(); round *= 2) {
    Vals next;
    for (size_t row = 0; row < half; ++row) {
      interleave(rows[row], rows[half + row], 1, rows[row].lanes());
      next.append({rows[row], rows[half + row]});
    }
    rows = next;
  }
  return rows;
}

} // namespace

Vals loadTile(Val items, Val offset) {
  int64_t lanes = lanesOf(items.elementType());
  return llvm::map_to_vector(llvm::seq(kTileVectors), [&](int64_t number) {
    return items.emitter().loadVector(items, {offset + number * lanes}, lanes);
  });
}

void storeTile(ArrayRef<Val> tile, Val items, Val offset) {
  for (auto [number, vector] : llvm::enumerate(tile))
    items.emitter().store(vector, items, {offset + number * vector.lanes()});
}

Val laneBits(Val flags) {
  Emitter &e = flags.emitter();
  Type bits = e.builder.getIntegerType(flags.lanes());
  return e.emit<vector::BitCastOp>(vectorOf(bits, 1), flags.value())
      .lane(0)
      .toUnsigned(e.builder.getI32Type());
}

Vals reversed(ArrayRef<Val> vectors) {
  auto mask = llvm::to_vector(llvm::reverse(llvm::seq(vectors[0].lanes())));
  return llvm::map_to_vector(llvm::reverse(vectors), [&](Val items) {
    return items.emitter().emit<vector::ShuffleOp>(items, items, mask);
  });
}

Vals sortBitonic(Vals vectors) {
  for (size_t distance = vectors.size() / 2; distance > 0; distance /= 2)
    for (size_t number = 0; number < vectors.size(); ++number)
      if (!(number & distance))
        order(vectors[number], vectors[number + distance]);
  for (size_t number = 0; number < vectors.size(); number += 2)
    sortLanes(vectors[number], vectors[number + 1]);
  return vectors;
}

Vals sortTile(Vals vectors) {
  sortColumns(vectors);
  vectors = transposed(vectors);
  for (size_t run = kTileVectors / vectors[0].lanes(); run < vectors.size();
       run *= 2) {
    Vals merged;
    for (size_t first = 0; first < vectors.size(); first += 2 * run) {
      Vals bitonic(vectors.begin() + first, vectors.begin() + first + run);
      bitonic.append(reversed(ArrayRef(vectors).slice(first + run, run)));
      merged.append(sortBitonic(bitonic));
    }
    vectors = merged;
  }
  return vectors;
}

} // namespace mlarr::sorting
