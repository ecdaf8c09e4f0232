#include "lowering/gemm/Kernels.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace mlarr {
namespace {

/// Shuffles are cheapest within segments of this many bits.
constexpr int64_t kSegmentBits = 128;

Val concatenate(ArrayRef<Val> parts) {
  if (parts.size() == 1)
    return parts[0];
  Val low = concatenate(parts.take_front(parts.size() / 2));
  Val high = concatenate(parts.drop_front(parts.size() / 2));
  return low.emitter().emit<vector::ShuffleOp>(
      low, high, llvm::to_vector(llvm::seq<int64_t>(2 * low.lanes())));
}

/// Transposes the squares that the segments of `rows` form, each by itself.
Vals transposeSegments(Vals rows) {
  int64_t side = rows.size(), lanes = rows[0].lanes();
  auto interleave = [&](Val a, Val b, int64_t first) {
    SmallVector<int64_t> mask;
    for (int64_t segment = 0; segment < lanes; segment += side)
      for (int64_t i = first; i < first + side / 2; ++i)
        mask.append({segment + i, lanes + segment + i});
    return a.emitter().emit<vector::ShuffleOp>(a, b, mask);
  };
  for (int64_t round = 1; round < side; round *= 2) {
    Vals next;
    for (int64_t i = 0; i < side / 2; ++i)
      for (int64_t first : {int64_t{0}, side / 2})
        next.push_back(interleave(rows[i], rows[i + side / 2], first));
    rows = next;
  }
  return rows;
}

/// Each row of the source gives one row to every panel.
void packByCopying(GemmEmitter &e, Rows source, Val count, Val depth,
                   int64_t width, Val scratch, Val offset) {
  Val panelSize = Blocking::panelSize(depth, width);
  Val whole = roundDown(count, width);
  Val edge = e.firstLanes(count - whole, width);
  e.loop(0, depth, 1, [&](Val k) {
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
  int64_t side = kSegmentBits / e.element.getIntOrFloatBitWidth();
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
    e.loop(0, whole, side, [&](Val k) {
      Vals rows;
      for (int64_t i = 0; i < side; ++i) {
        Vals segments;
        for (int64_t row = i; row < lanes; row += side)
          segments.push_back(
              e.loadVector(source.buffer, {starts[row] + k}, side));
        rows.push_back(concatenate(segments));
      }
      for (auto [i, column] : llvm::enumerate(transposeSegments(rows)))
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
