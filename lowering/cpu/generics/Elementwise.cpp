#include "lowering/cpu/Buffers.h"
#include "lowering/cpu/generics/Row.h"
#include "lowering/cpu/generics/Schedules.h"
#include "lowering/cpu/generics/Tiling.h"
#include "lowering/support/Transpose.h"

using namespace mlir;

namespace mlarr {
namespace {

/// A transposed operand is turned into a square block on the stack, so that
/// both sides read and write several cache lines in a row.
constexpr int64_t kLargeBlock = 128, kSmallBlock = 64;
constexpr size_t kMaxBlocks = 4;
/// Keeps the rows of a block out of each other's cache sets.
constexpr int64_t kBlockSlack = 16;
/// How far ahead to ask for rows that the processor cannot foresee. The slack
/// reaches the last cache line of a row that starts in the middle of one.
constexpr int64_t kRowsAhead = 8, kLineSlack = 15;

/// Finds a loop along which a strided input is contiguous and makes it the
/// second innermost. Returns the inputs that are then transposed.
SmallVector<unsigned> moveTransposedLoopInwards(LoopNest &nest) {
  SmallVector<unsigned> inputs;
  for (unsigned input = 0; input < nest.op.getNumDpsInputs(); ++input) {
    Loop *along = llvm::find_if(nest.loops, [&](const Loop &loop) {
      return loop.strides[input] && loop.strides[input]->constant() == 1;
    });
    if (!nest.isStrided(input) || along == nest.loops.end())
      continue;
    if (inputs.empty())
      std::rotate(along, along + 1, nest.loops.end() - 1);
    if (inputs.empty() ||
        (along == nest.loops.end() - 2 && inputs.size() < kMaxBlocks))
      inputs.push_back(input);
  }
  return inputs;
}

void emitRows(const LoopNest &nest, const LaneAnalysis &analysis,
              ArrayRef<Val> at, ArrayRef<Span> spans, int64_t lanes) {
  std::optional<int64_t> length = nest.inner().extent.constant();
  bool pairs = (analysis.hasLongChains() || !analysis.lookedUpRows().empty()) &&
               (!length || *length > lanes);
  forEachPoint(at, spans.drop_back(), [&](ArrayRef<Val> outer) {
    Row row(nest, analysis, outer);
    std::optional<Row> later;
    if (lanes && !outer.empty() && !analysis.lookedUpRows().empty()) {
      Vals ahead(outer);
      ahead.back() = min(ahead.back() + kRowsAhead,
                         nest.loops[outer.size() - 1].extent - 1);
      later.emplace(nest, analysis, ahead);
    }
    forEachChunk(nest, nest.inner(), spans.back(), pairs ? 2 * lanes : lanes,
                 [&](const Chunk &chunk) {
                   if (later)
                     later->prefetchLookUps(chunk);
                   row.compute(chunk);
                 });
  });
}

int64_t blockSide(const LoopNest &nest, ArrayRef<unsigned> transposed) {
  int64_t bits = 0;
  for (unsigned input : transposed)
    bits += getElementTypeOrSelf(nest.buffers[input]).getIntOrFloatBitWidth();
  return bits <= 32 ? kLargeBlock : kSmallBlock;
}

/// Turns a block of `input`, and makes `nest` read that.
void turnBlock(LoopNest &nest, unsigned input, ArrayRef<Val> at, Span rows,
               Span columns, int64_t side) {
  Emitter &e = nest.e;
  Value source = nest.buffers[input];
  Type element = getElementTypeOrSelf(source);
  int64_t bits = element.getIntOrFloatBitWidth(),
          segment = segmentLanes(element);
  // Whole vectors of narrow elements would take too much code.
  int64_t lanes = bits >= 32 ? nest.target.lanes(bits) : segment;
  int64_t pitch = side + kBlockSlack;
  Value block = allocateOnStack(e, element, side * pitch);
  Val origin = 0 - (rows.begin * pitch + columns.begin);
  Val start = nest.offset(input, at), stride = *nest.inner().strides[input];
  e.loop(columns.begin, columns.end, lanes, [&](Val column) {
    // The last column stands in for those past the edge.
    Vals starts;
    for (int64_t lane = 0; lane < lanes; ++lane)
      starts.push_back(min(column + lane, columns.end - 1) * stride + start);
    forEachChunk(
        nest, nest.loops[at.size()], rows, segment, [&](const Chunk &chunk) {
          // The four segments of a cache line share out the columns that come
          // next.
          Val turn = (chunk.position >> llvm::Log2_64(segment)) & 3;
          Val ahead = (column + turn + lanes) * stride + start + chunk.position;
          for (int64_t lane = 0; lane < lanes; lane += 4)
            prefetch(source, ahead + lane * stride + 3 * segment, 1);
          Vals segments = llvm::map_to_vector(starts, [&](Val first) {
            return chunk.load(source, first + chunk.position);
          });
          for (auto [i, values] : llvm::enumerate(columnsOf(segments)))
            e.store(values, block,
                    {(chunk.position + i) * pitch + column + origin});
        });
  });

  nest.buffers[input] = block;
  nest.origins[input] = origin;
  for (Loop &loop : MutableArrayRef(nest.loops).drop_back(2))
    loop.strides[input].reset();
  nest.loops.end()[-2].strides[input] = e.index(pitch);
  nest.loops.back().strides[input] = e.index(1);
}

void emitBlocks(const LoopNest &nest, const LaneAnalysis &analysis,
                ArrayRef<Span> spans, ArrayRef<unsigned> transposed) {
  Span rows = spans.drop_back().back(), columns = spans.back();
  int64_t side = blockSide(nest, transposed);
  forEachPoint({}, spans.drop_back(2), [&](ArrayRef<Val> at) {
    nest.e.loop(rows.begin, rows.end, side, [&](Val first) {
      Span blockRows{first, min(first + side, rows.end)};
      LoopNest staged = nest;
      for (unsigned input : transposed)
        turnBlock(staged, input, at, blockRows, columns, side);
      // The processor foresees no stream in rows as short as a block's.
      for (unsigned operand = 0; operand < nest.buffers.size(); ++operand)
        if (std::optional<Val> step = nest.rowStride(operand))
          staged.prefetches.push_back(
              {operand, *step * kRowsAhead + kLineSlack});
      emitRows(staged, analysis, at, {blockRows, columns}, analysis.lanes);
    });
  });
}

} // namespace

void emitElementwise(LoopNest &nest) {
  LaneAnalysis analysis(nest);
  for (unsigned result = nest.op.getNumDpsInputs();
       result < nest.buffers.size(); ++result)
    if (nest.isStrided(result))
      analysis.lanes = 0;
  SmallVector<unsigned> transposed = moveTransposedLoopInwards(nest);
  int64_t elements = analysis.elementsPerTask();
  int64_t width = transposed.empty() ? elements : blockSide(nest, transposed);
  Val rows = rowsHolding(elements, nest, width, analysis.lanes);
  if (!transposed.empty())
    rows = roundUp(rows, width);
  Tiling(nest, width, rows).forEachTile([&](const Tile &tile) {
    if (transposed.empty())
      emitRows(nest, analysis, {}, tile.spans, analysis.lanes);
    else
      emitBlocks(nest, analysis, tile.spans, transposed);
  });
}

void emitSequential(LoopNest &nest) {
  Emitter &e = nest.e;
  SmallVector<Span> spans;
  for (const Loop &loop : nest.loops)
    spans.push_back({e.index(0), loop.extent});
  e.when(nest.inner().extent > 0,
         [&] { emitRows(nest, LaneAnalysis(nest), {}, spans, /*lanes=*/0); });
}

} // namespace mlarr
