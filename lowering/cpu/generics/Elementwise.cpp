#include "lowering/cpu/Buffers.h"
#include "lowering/cpu/generics/Row.h"
#include "lowering/cpu/generics/Schedules.h"
#include "lowering/cpu/generics/Tiling.h"
#include "lowering/support/Transpose.h"

using namespace mlir;

namespace mlarr {
namespace {

/// A transposed operand is copied to the stack in blocks of this size, and
/// turned there. In place, the lines of a block would evict each
/// other whenever its stride is a power of two.
constexpr int64_t kBlockRows = 32, kBlockColumns = 64;
/// That many blocks still fit in L1.
constexpr size_t kMaxBlocks = 4;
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

/// Turns the columns of a staged block into rows. It works on whole vectors,
/// which the blocks have room for.
Value transposeBlock(const LoopNest &nest, Value block, Val rows, Val columns) {
  Emitter &e = nest.e;
  Type element = getElementTypeOrSelf(block);
  int64_t lanes = nest.target.lanes(element.getIntOrFloatBitWidth());
  Value turned = allocateOnStack(e, element, kBlockRows * kBlockColumns);
  e.loop(0, columns, lanes, [&](Val column) {
    Vals starts;
    for (int64_t lane = 0; lane < lanes; ++lane)
      starts.push_back((column + lane) * kBlockRows);
    e.loop(0, rows, segmentLanes(element), [&](Val row) {
      for (auto [i, values] : llvm::enumerate(loadColumns(block, starts, row)))
        e.store(values, turned, {(row + i) * kBlockColumns + column});
    });
  });
  return turned;
}

/// Copies a block of `input`, and makes `nest` read the copy.
void stageBlock(LoopNest &nest, unsigned input, ArrayRef<Val> at, Span rows,
                Span columns) {
  Emitter &e = nest.e;
  Value source = nest.buffers[input];
  Type element = getElementTypeOrSelf(source);
  Value block = allocateOnStack(e, element, kBlockRows * kBlockColumns);
  Val origin = 0 - (columns.begin * kBlockRows + rows.begin);
  Val start = nest.offset(input, at);
  int64_t lanes = std::min<int64_t>(
      kBlockRows, nest.target.lanes(element.getIntOrFloatBitWidth()));
  e.loop(columns.begin, columns.end, 1, [&](Val column) {
    Val from = column * *nest.inner().strides[input] + start;
    Val to = column * kBlockRows + origin;
    prefetch(source, from + rows.end + kLineSlack, kBlockRows);
    forEachChunk(nest, nest.loops[at.size()], rows, lanes,
                 [&](const Chunk &chunk) {
                   Val values = chunk.load(source, from + chunk.position);
                   e.store(values, block, {to + chunk.position});
                 });
  });

  // Narrow elements would take too many shuffles, and are read one by one.
  bool turns = element.getIntOrFloatBitWidth() >= 32;
  int64_t rowStride = turns ? kBlockColumns : 1;
  int64_t columnStride = turns ? 1 : kBlockRows;
  nest.buffers[input] = turns
                            ? transposeBlock(nest, block, rows.end - rows.begin,
                                             columns.end - columns.begin)
                            : block;
  nest.origins[input] =
      0 - (columns.begin * columnStride + rows.begin * rowStride);
  for (Loop &loop : MutableArrayRef(nest.loops).drop_back(2))
    loop.strides[input].reset();
  nest.loops.end()[-2].strides[input] = e.index(rowStride);
  nest.loops.back().strides[input] = e.index(columnStride);
}

void emitBlocks(const LoopNest &nest, const LaneAnalysis &analysis,
                ArrayRef<Span> spans, ArrayRef<unsigned> transposed) {
  Span rows = spans.drop_back().back(), columns = spans.back();
  forEachPoint({}, spans.drop_back(2), [&](ArrayRef<Val> at) {
    nest.e.loop(rows.begin, rows.end, kBlockRows, [&](Val first) {
      Span blockRows{first, min(first + kBlockRows, rows.end)};
      LoopNest staged = nest;
      for (unsigned input : transposed)
        stageBlock(staged, input, at, blockRows, columns);
      // The processor foresees no stream in rows as short as a block's.
      for (unsigned operand = 0; operand < nest.buffers.size(); ++operand)
        if (std::optional<Val> step = nest.loops.end()[-2].strides[operand];
            step && nest.inner().strides[operand] && !nest.isStrided(operand))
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
  int64_t width = transposed.empty() ? elements : kBlockColumns;
  Val rows = rowsHolding(elements, nest, width, analysis.lanes);
  if (!transposed.empty())
    rows = roundUp(rows, kBlockRows);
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
