// A block walks along k through a ring of stages in shared memory. While it
// multiplies the tiles of one stage, those of the others are on their way.

#include "lowering/gpu/products/Cores.h"
#include "lowering/gpu/products/Instructions.h"
#include "lowering/gpu/products/Slices.h"
#include "lowering/gpu/threads/Chunks.h"
#include "lowering/gpu/threads/Device.h"
#include "lowering/gpu/threads/Launch.h"

using namespace mlir;

namespace mlarr::device {
namespace {

/// About what the largest GPUs run at once.
constexpr int64_t kBusyBlocks = 256;
constexpr int64_t kLeastTilesPerSlice = 8;
/// Blocks go down this many rows of tiles before they move right, so that those
/// which run together share their factors in the cache.
constexpr int64_t kBandRows = 8;

class TiledProduct {
public:
  TiledProduct(Emitter &e, const Multiplication &product)
      : e(e), product(product) {
    Gpu gpu = *gpuOf(e.builder.getBlock()->getParentOp());
    Type element = product.a.element();
    int64_t bytes = element.getIntOrFloatBitWidth() / 8;
    auto layoutOf = [&](const Matrix &factor, Val size) {
      bool isSmall = bytes == 8 || size.constant().value_or(128) <= 64;
      return TileLayout{bytes, isSmall ? 64 : 128, factor.alongK};
    };
    bool isOnTensorCores = bytes == 2 || (bytes == 4 && gpu.allowsTf32);
    cores = (isOnTensorCores ? tensorCores : scalarCores)(
        element, layoutOf(product.a, product.m),
        layoutOf(product.b, product.n));
    // Either way two blocks fit a multiprocessor, and one fits the 99 KiB of
    // the smaller GPUs that run the same PTX.
    stages = isOnTensorCores && gpu.architecture == "sm_90" ? 3 : 2;
    stageBytes = cores->a.bytes() + cores->b.bytes();
    sumBytes = product.sumType().getIntOrFloatBitWidth() / 8;
  }

  void launch() {
    Val rows = ceilDiv(product.m, cores->a.outer);
    Val columns = ceilDiv(product.n, cores->b.outer);
    Val tiles = product.batch * rows * columns;
    int64_t depth = cores->a.depth();
    Slices slices(e, product,
                  min(kBusyBlocks / max(tiles, 1),
                      product.k / (depth * kLeastTilesPerSlice)),
                  depth);
    Alignment alignment(e, kVectorBytes / sumBytes);
    alignment.require(product.result, {product.n});
    Val hasAlignedRows = alignment.holds();

    Vals grid = {slices.count, max(product.batch, 1), max(rows * columns, 1)};
    auto body = [&](const ThreadBlock &block, Val number) {
      Vals point = unravel(number, grid);
      Val band = point[2] / (columns * kBandRows) * kBandRows;
      Val inBand = point[2] - band * columns;
      Val height = min(rows - band, kBandRows);
      Val shared = dynamicShared(
          block, std::max(stages * stageBytes, cores->a.outer * sumRowBytes()));
      Work work{block,
                block.thread.to(shared.type()),
                shared,
                point[1],
                (band + inBand % height) * cores->a.outer,
                inBand / height * cores->b.outer};
      Vals sums = multiply(work, slices.begin(point[0]), slices.end(point[0]));
      share(work, sums);
      slices.withDestination(point[0], [&](Val buffer, Val start) {
        store(work, buffer, start, hasAlignedRows);
      });
      block.barrier();
    };
    forEachBlock(e, "tiles", slices.count * tiles, cores->threads, body);
    slices.merge();
  }

private:
  /// One tile of the result.
  struct Work {
    const ThreadBlock &block;
    /// Both are `i32`.
    Val thread, shared;
    Val position, firstRow, firstColumn;
  };

  int64_t sumRowBytes() const {
    return (cores->b.outer + cores->padding) * sumBytes;
  }

  Vals multiply(const Work &work, Val begin, Val end) {
    TileCopier left(product.a, cores->a, work.thread, cores->threads,
                    work.position, work.firstRow);
    TileCopier right(product.b, cores->b, work.thread, cores->threads,
                     work.position, work.firstColumn);
    Type i32 = work.shared.type();
    int64_t depth = cores->a.depth();
    // Every tile is one group, even if it is past the end and empty.
    auto fetch = [&](Val k, Val stage) {
      e.when(k < end, [&] {
        left.copy(k, stage);
        right.copy(k, stage + cores->a.bytes());
      });
      commitCopies(e);
    };
    e.loop(0, stages - 1, 1, [&](Val n) {
      fetch(begin + n * depth, work.shared + n.to(i32) * stageBytes);
    });

    Val lastStage = work.shared + (stages - 1) * stageBytes;
    Vals state(cores->a.outer * cores->b.outer / cores->threads,
               e.constant(product.sumType(), 0));
    state.append({work.shared, lastStage});
    state = e.loop(begin, end, depth, state, [&](Val k, Vals sums) {
      Val spent = sums.pop_back_val(), stage = sums.pop_back_val();
      awaitCopies(e, stages - 2);
      // Now this stage is whole, and nobody reads the one before it.
      work.block.barrier();
      fetch(k + (stages - 1) * depth, spent);
      sums = cores->multiply(work.thread, stage, stage + cores->a.bytes(),
                             min(end - k, depth).to(i32), sums);
      sums.append(
          {select(stage == lastStage, work.shared, stage + stageBytes), stage});
      return sums;
    });
    state.pop_back_n(2);
    return state;
  }

  /// Puts the sums where the stages were, so that they leave in whole rows.
  void share(const Work &work, ArrayRef<Val> sums) {
    work.block.barrier();
    cores->forEachRun(
        work.thread, sums, [&](Val row, Val column, ArrayRef<Val> run) {
          storeShared(work.shared + row * sumRowBytes() + column * sumBytes,
                      run);
        });
    work.block.barrier();
  }

  void store(const Work &work, Val buffer, Val start, Val hasAlignedRows) {
    Type index = e.builder.getIndexType();
    int64_t lanes = kVectorBytes / sumBytes, perRow = cores->b.outer / lanes;
    Val chunk = work.thread % perRow;
    Val column = work.firstColumn + (chunk * lanes).to(index);
    Val rows = min(product.m - work.firstRow, cores->a.outer);
    auto storeRow = [&](Val row) {
      Vals sums =
          loadShared(work.shared + row.to(chunk.type()) * sumRowBytes() +
                         chunk * kVectorBytes,
                     product.sumType(), lanes);
      Chunk place;
      for (int64_t lane = 0; lane < lanes; ++lane) {
        sums[lane] = sums[lane].to(buffer.elementType());
        place.positions.push_back(column + lane);
        place.isInRow.push_back(column + lane < product.n);
      }
      place.isVector = hasAlignedRows;
      Val offset =
          product.resultOffset(work.position, work.firstRow + row, e.index(0));
      place.store({sums}, {Run{buffer, start + offset, e.index(1)}});
    };
    e.loop((work.thread / perRow).to(index),
           select(column < product.n, rows, 0), cores->threads / perRow,
           storeRow);
  }

  Emitter &e;
  const Multiplication &product;
  std::unique_ptr<Cores> cores;
  int64_t stages, stageBytes, sumBytes;
};

} // namespace

void launchTiles(Emitter &e, const Multiplication &product) {
  TiledProduct(e, product).launch();
}

} // namespace mlarr::device
