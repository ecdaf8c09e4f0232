#include "lowering/cpu/generics/Row.h"
#include "lowering/cpu/generics/Schedules.h"
#include "lowering/cpu/generics/Tiling.h"

using namespace mlir;

namespace mlarr {
namespace {

/// The width of a tile that reads a transposed operand. It keeps one cache line
/// of that operand in use for each column.
constexpr int64_t kTransposedTileWidth = 32;

/// Finds a loop along which a strided operand is contiguous and makes it the
/// second innermost, so that successive rows read the same cache lines.
bool moveTransposedLoopInwards(LoopNest &nest) {
  for (unsigned operand = 0; operand < nest.buffers.size(); ++operand) {
    Loop *along = llvm::find_if(nest.loops, [&](const Loop &loop) {
      return loop.strides[operand] && loop.strides[operand]->constant() == 1;
    });
    if (nest.isStrided(operand) && along != nest.loops.end()) {
      std::rotate(along, along + 1, nest.loops.end() - 1);
      return true;
    }
  }
  return false;
}

void emitTile(const LoopNest &nest, const LaneAnalysis &analysis,
              ArrayRef<Span> spans, int64_t lanes) {
  forEachPoint({}, spans.drop_back(), [&](ArrayRef<Val> outer) {
    Row row(nest, analysis, outer);
    forEachChunk(nest, spans.back(), lanes,
                 [&](const Chunk &chunk) { row.compute(chunk); });
  });
}

} // namespace

void emitElementwise(LoopNest &nest) {
  LaneAnalysis analysis(nest);
  int64_t lanes = analysis.lanes;
  for (unsigned result = nest.op.getNumDpsInputs();
       result < nest.buffers.size(); ++result)
    if (nest.isStrided(result))
      lanes = 0;
  int64_t elements = analysis.elementsPerTask();
  int64_t width =
      moveTransposedLoopInwards(nest) ? kTransposedTileWidth : elements;
  Tiling(nest, width, rowsHolding(elements, nest, width, lanes))
      .forEachTile([&](const Tile &tile) {
        emitTile(nest, analysis, tile.spans, lanes);
      });
}

void emitSequential(LoopNest &nest) {
  Emitter &e = nest.e;
  SmallVector<Span> spans;
  for (const Loop &loop : nest.loops)
    spans.push_back({e.index(0), loop.extent});
  e.when(nest.inner().extent > 0,
         [&] { emitTile(nest, LaneAnalysis(nest), spans, /*lanes=*/0); });
}

} // namespace mlarr
