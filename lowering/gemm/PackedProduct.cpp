// A block of the right factor is packed into panels and stays in the L2 cache.
// Strips of the left factor, each small enough for L1, then pass over it. One
// strip times one panel is a register tile.

#include "lowering/gemm/Kernels.h"

using namespace mlir;

namespace mlarr {
namespace {

/// Up to `stripRows` rows of the left factor: the factor's own rows along k, or
/// a packed panel.
struct Strip {
  Factor factor;
  Val rows;
};

/// The micro-kernel. Returns the register tile, row by row.
Vals multiplyPanel(GemmEmitter &e, const Strip &strip, ArrayRef<Val> rowStarts,
                   Val depth, Val scratch, Val panel) {
  const Blocking &b = e.blocking;
  // A constant stride lets all rows share one index register.
  int64_t kStride = strip.factor.alongK ? 1 : b.stripRows;
  Vals zeros = e.zeroVectors(b.stripRows * b.panelVectors);
  return e.loop(0, depth, 1, zeros, [&](Val k, Vals sums) {
    Vals right;
    for (int64_t v = 0; v < b.panelVectors; ++v)
      right.push_back(e.loadVector(
          scratch, {panel + k * b.panelColumns + v * b.lanes}, b.lanes));
    Val *sum = sums.begin();
    for (Val start : rowStarts) {
      Val left = e.load(strip.factor.rows.buffer, {start + k * kStride})
                     .broadcast(b.lanes);
      for (Val vector : right) {
        *sum = e.mulAdd(left, vector, *sum);
        ++sum;
      }
    }
    return sums;
  });
}

void storeTile(GemmEmitter &e, ArrayRef<Val> tile, Rows to, Val accumulate) {
  const Blocking &b = e.blocking;
  Vals positions;
  for (int64_t row = 0; row < b.stripRows; ++row)
    for (int64_t v = 0; v < b.panelVectors; ++v)
      positions.push_back(to.at(row, v * b.lanes));
  Vals totals = e.choose(
      accumulate,
      [&] {
        Vals sums;
        for (auto [sum, position] : llvm::zip_equal(tile, positions))
          sums.push_back(sum + e.loadVector(to.buffer, {position}, b.lanes));
        return sums;
      },
      [&] { return Vals(tile); });
  for (auto [total, position] : llvm::zip_equal(totals, positions))
    e.store(total, to.buffer, {position});
}

/// A tile at the edge goes through memory, so that loops can cut it to size.
void storePartOfTile(GemmEmitter &e, ArrayRef<Val> tile, Rows to, Val rows,
                     Val columns, Val accumulate, Val scratch) {
  const Blocking &b = e.blocking;
  Rows spilled = {scratch, e.index(0), e.index(b.panelColumns)};
  storeTile(e, tile, spilled, e.constant(accumulate.type(), 0));
  e.loop(0, columns, b.lanes, [&](Val j) {
    Val mask = e.firstLanes(columns - j, b.lanes);
    e.loop(0, rows, 1, [&](Val i) {
      Val sum = e.loadVector(scratch, {spilled.at(i, j)}, b.lanes);
      Val old = e.loadMasked(to.buffer, {to.at(i, j)}, mask & accumulate);
      e.storeMasked(sum + old, to.buffer, {to.at(i, j)}, mask);
    });
  });
}

/// Multiplies a strip with the packed right block, and adds it to `c` or
/// overwrites that.
void emitStrip(GemmEmitter &e, Strip strip, Rows c, Val columns, Val depth,
               Val accumulate, Val scratch) {
  const Blocking &b = e.blocking;
  Rows &a = strip.factor.rows;
  bool direct = strip.factor.alongK;
  auto body = [&] {
    // The last row stands in for those past the edge. A panel is padded.
    Vals rowStarts;
    for (int64_t row = 0; row < b.stripRows; ++row)
      rowStarts.push_back(direct ? a.at(min(row, strip.rows - 1), 0)
                                 : a.offset + row);
    // While each panel is multiplied, a part of the next strip arrives.
    Val part =
        roundUp(ceilDiv(depth, ceilDiv(columns, b.panelColumns)), b.cacheLine);
    e.loop(0, columns, b.panelColumns, [&](Val j) {
      Val fetched = j / b.panelColumns * part;
      if (direct)
        e.loop(fetched, min(fetched + part, depth), b.cacheLine, [&](Val k) {
          for (Val start : rowStarts)
            e.prefetch(a.buffer, start + a.stride * b.stripRows + k);
        });
      for (int64_t row = 0; row < b.stripRows; ++row)
        e.prefetch(c.buffer, c.at(row, j + (b.panelColumns - 1)));
      Val panel = b.rightBlockOffset() + Blocking::panelSize(depth, 1) * j;
      Vals tile = multiplyPanel(e, strip, rowStarts, depth, scratch, panel);
      Val width = min(columns - j, b.panelColumns);
      Rows to = c.from(0, j);
      e.when((strip.rows == b.stripRows) & (width == b.panelColumns),
             [&] { storeTile(e, tile, to, accumulate); },
             [&] {
               storePartOfTile(e, tile, to, strip.rows, width, accumulate,
                               scratch);
             });
    });
  };
  e.outline(direct ? "strip" : "packed_strip",
            {&a.buffer, &a.offset, &a.stride, &strip.rows, &c.buffer, &c.offset,
             &c.stride, &columns, &depth, &accumulate, &scratch},
            body);
}

/// The part of a product from `firstK` on, `depth` deep.
void emitBlock(GemmEmitter &e, const Product &p, Val firstK, Val depth,
               Val scratch) {
  const Blocking &b = e.blocking;
  emitPack(e, p.b.from(0, firstK), p.n, depth, b.panelColumns, scratch,
           e.index(b.rightBlockOffset()));
  auto multiply = [&](Val row, Factor left) {
    Strip strip = {left, min(p.m - row, b.stripRows)};
    emitStrip(e, strip, p.c.from(row, 0), p.n, depth, firstK > 0, scratch);
  };

  // Rows along k are already as good as packed for broadcasting.
  if (p.a.alongK) {
    e.loop(0, p.m, b.stripRows,
           [&](Val row) { multiply(row, p.a.from(row, firstK)); });
    return;
  }
  e.loop(0, p.m, b.packedRows, [&](Val first) {
    Val count = min(p.m - first, b.packedRows);
    Val packed = e.index(b.leftBlockOffset());
    emitPack(e, p.a.from(first, firstK), count, depth, b.stripRows, scratch,
             packed);
    e.loop(0, count, b.stripRows, [&](Val row) {
      Val panel = packed + Blocking::panelSize(depth, 1) * row;
      multiply(first + row, {{scratch, panel, e.index(b.stripRows)}, false});
    });
  });
}

} // namespace

void emitPackedProduct(GemmEmitter &e, Product p, Val scratch) {
  // The letters are those of BLAS, for row-major matrices.
  std::string name = {p.a.alongK ? 'n' : 't', p.b.alongK ? 't' : 'n'};
  e.outline("packed_" + name, argumentsOf(p, scratch), [&] {
    // Even an empty sum takes one block, which stores the zeros.
    Val end = max(p.k, 1);
    Val step = ceilDiv(end, ceilDiv(end, e.blocking.blockDepth));
    step = roundUp(step, e.blocking.lanes);
    e.loop(0, end, step, [&](Val firstK) {
      emitBlock(e, p, firstK, min(p.k - firstK, step), scratch);
    });
  });
}

} // namespace mlarr
