#include "lowering/gemm/Kernels.h"
#include "lowering/support/Transpose.h"

using namespace mlir;

namespace mlarr {
namespace {

/// A block takes too little of each row for the CPU to foresee the next ones.
constexpr int64_t kRowsAhead = 8;

/// Each row of the source gives one row to every panel.
void packByCopying(GemmEmitter &e, Rows source, Val count, Val depth,
                   int64_t width, Val scratch, Val offset) {
  Val panelSize = Blocking::panelSize(depth, width);
  Val whole = roundDown(count, width);
  Val edge = e.firstLanes(count - whole, width);
  e.loop(0, depth, 1, [&](Val k) {
    e.loop(0, count + (e.blocking.cacheLine - 1), e.blocking.cacheLine,
           [&](Val j) {
             e.prefetch(source.buffer, source.at(k + kRowsAhead, j));
           });
    Val last = e.loop(0, whole, width, offset + k * width, [&](Val j, Vals to) {
      e.store(e.loadVector(source.buffer, {source.at(k, j)}, width), scratch,
              {to[0]});
      return Vals{to[0] + panelSize};
    })[0];
    e.when(whole < count, [&] {
      e.store(e.loadMasked(source.buffer, {source.at(k, whole)}, edge), scratch,
              {last});
    });
  });
}

/// Each row of the source becomes one column of a panel.
void packByTransposing(GemmEmitter &e, Rows source, Val count, Val depth,
                       int64_t width, Val scratch, Val offset) {
  int64_t lanes = e.blocking.lanes;
  int64_t side = segmentLanes(e.element);
  Val whole = roundDown(depth, side);
  e.loop(0, count, lanes, [&](Val first) {
    Rows panel = {scratch,
                  offset + first / width * Blocking::panelSize(depth, width) +
                      first % width,
                  e.index(width)};
    // The last row stands in for those past the edge.
    Vals starts;
    for (int64_t i = 0; i < lanes; ++i)
      starts.push_back(source.at(min(first + i, count - 1), 0));
    // The steps within a cache line share out the rows that come next.
    int64_t steps = e.blocking.cacheLine / side;
    int64_t share = llvm::divideCeil(lanes, steps);
    e.loop(0, whole, side, [&](Val k) {
      Val next = source.at(first + lanes + k / side % steps * share, k);
      for (int64_t i = 0; i < share; ++i)
        e.prefetch(source.buffer, next + source.stride * i);
      Vals segments = llvm::map_to_vector(starts, [&](Val start) {
        return e.loadVector(source.buffer, {start + k}, side);
      });
      for (auto [i, column] : llvm::enumerate(columnsOf(segments)))
        e.store(column, scratch, {panel.at(k + i, 0)});
    });
    e.loop(whole, depth, 1, [&](Val k) {
      e.loop(0, min(count - first, lanes), 1, [&](Val i) {
        e.store(e.load(source.buffer, {source.at(first + i, k)}), scratch,
                {panel.at(k, i)});
      });
    });
  });
}

} // namespace

void emitPack(GemmEmitter &e, Factor source, Val count, Val depth,
              int64_t width, Val scratch, Val offset) {
  Rows &rows = source.rows;
  auto pack = source.alongK ? packByTransposing : packByCopying;
  e.outline((source.alongK ? "pack_transposed" : "pack") + Twine(width),
            {&rows.buffer, &rows.offset, &rows.stride, &count, &depth, &scratch,
             &offset},
            [&] { pack(e, rows, count, depth, width, scratch, offset); });
}

} // namespace mlarr
