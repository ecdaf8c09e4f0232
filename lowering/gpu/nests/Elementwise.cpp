#include "lowering/cpu/Buffers.h"
#include "lowering/gpu/nests/Nest.h"
#include "lowering/gpu/threads/Launch.h"

using namespace mlir;

namespace mlarr::device {
namespace {

/// A square tile is as wide as a warp. One more column puts the elements of a
/// column into different banks of shared memory.
constexpr int64_t kTileSide = kWarpThreads, kTilePitch = kTileSide + 1;
constexpr int64_t kTileRowsAtOnce = kBlockThreads / kTileSide;
constexpr size_t kMostTiles = 4;
/// Along a shorter axis, most threads of a tile would idle.
constexpr int64_t kShortestSide = 8;

/// The inputs that are contiguous along another loop than the innermost.
struct Transposition {
  size_t loop = 0;
  SmallVector<unsigned> operands;
};

Transposition findTransposition(const Nest &nest) {
  auto isLong = [](const Loop &loop) {
    return loop.extent.constant().value_or(kShortestSide) >= kShortestSide;
  };
  Transposition best;
  for (size_t number = 0; number + 1 < nest.loops.size(); ++number) {
    const Loop &loop = nest.loops[number];
    Transposition found{number, {}};
    for (unsigned input = 0; input < nest.op.getNumDpsInputs(); ++input)
      if (nest.isStrided(input) && loop.strides[input] &&
          loop.strides[input]->constant() == 1 &&
          found.operands.size() < kMostTiles)
        found.operands.push_back(input);
    if (isLong(loop) && isLong(nest.inner()) &&
        found.operands.size() > best.operands.size())
      best = found;
  }
  return best;
}

/// Turns the transposed inputs in shared memory, so that both their reads and
/// the writes are coalesced.
void launchTiles(const Nest &nest, const Transposition &turned) {
  Emitter &e = nest.e;
  Vals grid = nest.extents();
  Val rows = grid[turned.loop], columns = grid.back();
  grid[turned.loop] = ceilDiv(rows, kTileSide);
  grid.back() = ceilDiv(columns, kTileSide);

  auto computeTile = [&](const ThreadBlock &block, Val number) {
    Vals point = unravel(number, grid);
    Val firstColumn = point.pop_back_val() * kTileSide;
    Val firstRow = point[turned.loop] * kTileSide;
    Val x = block.thread & (kTileSide - 1), y = block.thread >> kWarpBits;

    SmallVector<Value> tiles(nest.buffers.size());
    point[turned.loop] = min(firstRow + x, rows - 1);
    for (unsigned operand : turned.operands) {
      Run run = nest.run(operand, point);
      tiles[operand] = block.shared(getElementTypeOrSelf(run.buffer),
                                    kTileSide * kTilePitch);
      Vals elements;
      for (int64_t step = 0; step < kTileSide; step += kTileRowsAtOnce) {
        Val column = min(firstColumn + y + step, columns - 1);
        elements.push_back(
            e.load(run.buffer, {column * run.step + run.offset}));
      }
      for (auto [step, element] : llvm::enumerate(elements))
        e.store(element, tiles[operand],
                {(y + step * kTileRowsAtOnce) * kTilePitch + x});
    }
    block.barrier();

    Val column = firstColumn + x;
    Val height = select(column < columns, min(rows - firstRow, kTileSide), 0);
    e.loop(y, height, kTileRowsAtOnce, [&](Val row) {
      point[turned.loop] = firstRow + row;
      Chunk chunk = Chunk::single(column);
      auto fromTile = [&](unsigned operand) {
        return tiles[operand]
                   ? Vals{e.load(tiles[operand], {x * kTilePitch + row})}
                   : Vals();
      };
      chunk.store(nest.evaluate(nest.yielded(), point, chunk, fromTile),
                  nest.resultRuns(point));
    });
    block.barrier();
  };
  forEachBlock(e, "transpose", productOf(e, grid), kBlockThreads, computeTile);
}

} // namespace

void launchElementwise(const Nest &nest) {
  if (Transposition turned = findTransposition(nest); !turned.operands.empty())
    return launchTiles(nest, turned);
  Alignment alignment(nest.e, nest.lanes());
  nest.requireAlignment(alignment);
  Chunks chunks(nest.inner().extent, alignment);
  Vals grid = nest.extents();
  grid.back() = chunks.count;
  forEachThread(nest.e, "map", grid, [&](ArrayRef<Val> at) {
    ArrayRef<Val> point = at.drop_back();
    Chunk chunk = chunks[at.back()];
    chunk.store(nest.evaluate(nest.yielded(), point, chunk),
                nest.resultRuns(point));
  });
}

} // namespace mlarr::device
