// A part of one panel stays in the cache while strips of the left factor pass
// over it, and meanwhile the next part is fetched.

#include "lowering/gemm/filters/GatheredProduct.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace mlarr {
namespace {

/// Longer sums go in parts, which bounds their rounding errors.
constexpr int64_t kMaxGatheredDepth = 768;
/// The fewest rows that keep two multipliers busy.
constexpr int64_t kShortStripRows = 4;

/// The columns of one register tile, over a part of the depth.
struct Block {
  Gathered left;
  Val right;
  /// Where each vector of the tile starts in `right`.
  Vals columns;
  Rows c;
  Val m, width, depth, accumulate;
  /// Each step of each strip fetches `fetchStep` elements further on.
  Val fetchStep;
};

Val entry(GemmEmitter &e, Val table, Val at) {
  return e.load(table, {at}).to(e.builder.getIndexType());
}

void storeStrip(GemmEmitter &e, const Block &block, Vals sums,
                ArrayRef<Val> rows) {
  const Blocking &b = e.blocking;
  auto store = [&](bool isWhole) {
    Vals places, masks;
    for (Val row : rows)
      for (int64_t v = 0; v < b.panelVectors; ++v) {
        places.push_back(block.c.at(row, v * b.lanes));
        if (!isWhole)
          masks.push_back(e.firstLanes(block.width - v * b.lanes, b.lanes));
      }
    // Rows past the edge repeat the last, so all loads come before the stores.
    auto addOld = [&] {
      Vals totals;
      for (auto [i, place] : llvm::enumerate(places))
        totals.push_back(
            sums[i] + (isWhole
                           ? e.loadVector(block.c.buffer, {place}, b.lanes)
                           : e.loadMasked(block.c.buffer, {place}, masks[i])));
      return totals;
    };
    Vals totals = e.choose(block.accumulate, addOld, [&] { return sums; });
    for (auto [i, place] : llvm::enumerate(places))
      isWhole ? e.store(totals[i], block.c.buffer, {place})
              : e.storeMasked(totals[i], block.c.buffer, {place}, masks[i]);
  };
  e.when(
      block.width >= b.panelColumns, [&] { store(true); },
      [&] { store(false); });
}

/// Returns where the next strip goes on fetching.
Val multiplyStrip(GemmEmitter &e, const Block &block, Val first, int64_t count,
                  Val fetch) {
  const Blocking &b = e.blocking;
  const Gathered &left = block.left;
  Vals rows, starts;
  for (int64_t i = 0; i < count; ++i) {
    rows.push_back(min(first + i, block.m - 1));
    starts.push_back(
        startingAt(left.buffer, left.offset + entry(e, left.table,
                                                    left.rows + rows.back())));
  }
  for (Val row : rows)
    e.prefetch(block.c.buffer, block.c.at(row, b.panelColumns - 1));
  Vals zeros = e.zeroVectors(count * b.panelVectors);
  Vals sums = e.loop(0, block.depth, 1, zeros, [&](Val p, Vals sums) {
    e.prefetch(block.right, fetch + p * block.fetchStep);
    Val offset = entry(e, left.table, left.depths + p);
    Vals right;
    for (Val column : block.columns)
      right.push_back(
          e.loadVector(block.right, {column + p * kPanelWidth}, b.lanes));
    Val *sum = sums.begin();
    for (Val start : starts) {
      Val element = e.load(start, {offset}).broadcast(b.lanes);
      for (Val vector : right) {
        *sum = e.mulAdd(element, vector, *sum);
        ++sum;
      }
    }
    return sums;
  });
  storeStrip(e, block, sums, rows);
  return fetch + block.depth * block.fetchStep;
}

/// The rows up to here go in full strips, and the others in short ones.
Val endOfFullStrips(const Blocking &b, Val m) {
  Val rest = m % b.stripRows;
  Val sharesLastStrip =
      (rest > 0) & (rest + b.stripRows <= 2 * kShortStripRows) & (m > rest);
  return select(rest > kShortStripRows, m,
                m - rest - select(sharesLastStrip, b.stripRows, 0));
}

} // namespace

void emitGatheredProduct(GemmEmitter &e, Gathered left, Panels right, Rows c,
                         Val m, Val n, Val k, Val accumulate) {
  const Blocking &b = e.blocking;
  auto body = [&] {
    // Even an empty sum takes one part, which stores the zeros.
    Val end = max(k, 1);
    Val step = ceilDiv(end, ceilDiv(end, kMaxGatheredDepth));
    Val fullEnd = endOfFullStrips(b, m);
    Val fetchStep = ceilDiv(kPanelWidth, ceilDiv(m, b.stripRows));
    Val lastVector = roundUp(n, kPanelWidth) - b.lanes;
    e.loop(0, n, b.panelColumns, [&](Val j) {
      e.loop(0, end, step, [&](Val firstK) {
        Block block = {left,
                       right.buffer,
                       {},
                       c.from(0, j),
                       m,
                       n - j,
                       min(k - firstK, step),
                       accumulate | (firstK > 0),
                       fetchStep};
        block.left.depths = left.depths + firstK;
        for (int64_t v = 0; v < b.panelVectors; ++v) {
          // A tile within one panel has its vectors at constant distances.
          Val column = min(j + v * b.lanes, lastVector);
          block.columns.push_back(
              v > 0 && b.panelColumns <= kPanelWidth
                  ? block.columns[0] + v * b.lanes
                  : right.offset + column / kPanelWidth * right.stride +
                        firstK * kPanelWidth + column % kPanelWidth);
        }
        auto strips = [&](Val begin, Val end, int64_t rows, Val fetch) {
          return e.loop(begin, end, rows, fetch, [&](Val i, Vals at) {
            return Vals{multiplyStrip(e, block, i, rows, at[0])};
          })[0];
        };
        Val next = block.columns.back() + block.depth * kPanelWidth;
        strips(fullEnd, m, kShortStripRows,
               strips(e.index(0), fullEnd, b.stripRows, next));
      });
    });
  };
  e.outline("gathered",
            {&left.buffer, &left.offset, &left.table, &left.rows, &left.depths,
             &right.buffer, &right.offset, &right.stride, &c.buffer, &c.offset,
             &c.stride, &m, &n, &k, &accumulate},
            body);
}

Val startingAt(Val buffer, Val offset) {
  Emitter &e = buffer.emitter();
  OpFoldResult size = e.builder.getIndexAttr(1),
               start = OpFoldResult(offset.value());
  auto type = MemRefType::get(
      {1}, buffer.elementType(),
      StridedLayoutAttr::get(e.builder.getContext(), ShapedType::kDynamic, 1));
  return e(e.create<memref::ReinterpretCastOp>(type, buffer, start,
                                               ArrayRef(size), ArrayRef(size)));
}

Val allocateTable(GemmEmitter &e, Val size) {
  return flatten(e.alloc(e.builder.getI64Type(), size));
}

void fillTable(GemmEmitter &e, Val table, Val at, Val count, Val first,
               Val step) {
  e.loop(0, count, 1, [&](Val i) {
    e.store((first + i * step).to(table.elementType()), table, {at + i});
  });
}

} // namespace mlarr
