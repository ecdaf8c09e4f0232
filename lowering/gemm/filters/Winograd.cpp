// A task transforms its tiles, multiplies at each of the 36 points and
// transforms back, all in its own scratch memory. Weights are transformed by
// the task that uses them: that costs less than reading four times the bytes.

#include "lowering/gemm/Kernels.h"
#include "lowering/gemm/filters/Filters.h"
#include "lowering/gemm/filters/GatheredProduct.h"
#include "lowering/gemm/filters/Transforms.h"

using namespace mlir;

namespace mlarr {
namespace {

/// The tiles and the channels that one product takes. What a task then reads
/// again and again about fills an L2 cache.
constexpr int64_t kBlockTiles = 48, kBlockChannels = 64;
constexpr int64_t kWantedWinogradTasks = 4;
/// A task transforms its tiles anew, which fewer filters would not repay.
constexpr int64_t kMinTaskFilters = 64;
/// The channels and the filters of one task of the gradient.
constexpr int64_t kGradientSide = 64;
constexpr int64_t kWantedGradientTasks = 8;

/// Images with channels last, of which tiles read or write squares.
struct Planes {
  Val buffer, height, width, channels;
  /// The first tile starts this far outside.
  Val top, left;
  Val tilesDown, tilesAcross;

  SmallVector<Val *> arguments() {
    return {&buffer, &height, &width,     &channels,
            &top,    &left,   &tilesDown, &tilesAcross};
  }
};

Planes inputPlanes(const Filtering &f) {
  const auto &[z, y, x] = f.axes;
  return {f.input,
          y.size,
          x.size,
          f.channels,
          y.before,
          x.before,
          ceilDiv(y.windows, kTileSide),
          ceilDiv(x.windows, kTileSide)};
}

Planes filteredPlanes(const Filtering &f, Val buffer) {
  Planes input = inputPlanes(f);
  Val zero = buffer.emitter().index(0);
  return {buffer, f.axes[1].windows, f.axes[2].windows, f.filters, zero,
          zero,   input.tilesDown,   input.tilesAcross};
}

/// Deals out a task's scratch memory. Its first vector is the watch that
/// `emitTransform` keeps.
struct Scratch {
  Val buffer, used;

  /// A grid whose cells hold `size` elements each.
  Grid takeGrid(Val size, Operand groupStride) {
    Emitter &e = size.emitter();
    // An odd number of cache lines spreads the cells over all sets.
    Val stride = (ceilDiv(size, kPanelWidth) | 1) * kPanelWidth;
    Grid grid = {buffer, used, stride * kPatchSide, stride,
                 e.index(groupStride)};
    used = used + stride * kPoints;
    return grid;
  }
};

Grid shifted(Grid grid, Val elements) {
  grid.offset = grid.offset + elements;
  return grid;
}

/// The rows and columns of a square that lie inside its image.
struct Square {
  Grid cells;
  Part rows, columns;
};

/// Transforms one square, through `patch` unless all of it can be vectors.
void transformSquare(GemmEmitter &e, Transform transform, const Square &square,
                     Val count, Grid points, Grid patch) {
  bool reads = sideAfter(transform) == kPatchSide;
  int64_t side = reads ? sideBefore(transform) : sideAfter(transform);
  Val groups = ceilDiv(count, kPanelWidth);
  auto transformCells = [&](Grid cells) {
    emitTransform(e, transform, reads ? cells : points, reads ? points : cells,
                  groups);
  };
  auto copyInside = [&](Grid from, Grid to) {
    emitCopyCells(e, from.from(square.rows.start, square.columns.start),
                  to.from(square.rows.start, square.columns.start),
                  square.rows.length, square.columns.length, count);
  };
  auto throughPatch = [&] {
    if (reads) {
      e.loop(patch.offset, patch.at(side, 0), e.blocking.lanes,
             [&](Val i) { e.store(e.zeroVectors(1)[0], patch.buffer, {i}); });
      copyInside(square.cells, patch);
    }
    transformCells(patch);
    if (!reads)
      copyInside(patch, square.cells);
  };
  Val isWhole = (square.rows.length == side) & (square.columns.length == side) &
                (count % kPanelWidth == 0);
  e.when(isWhole, [&] { transformCells(square.cells); }, throughPatch);
}

/// Transforms `channels` of each tile to or from `points`, `tileStride` apart.
void transformTiles(GemmEmitter &e, Transform transform, Planes planes,
                    Part tiles, Part channels, Grid points, Val tileStride,
                    Grid patch) {
  int64_t side = transform == Transform::Input ? kPatchSide : kTileSide;
  auto body = [&] {
    e.loop(0, tiles.length, 1, [&](Val number) {
      Val tile = tiles.start + number, line = tile / planes.tilesAcross;
      Val y = line % planes.tilesDown * kTileSide - planes.top;
      Val x = tile % planes.tilesAcross * kTileSide - planes.left;
      auto inside = [&](Val first, Val size) {
        Val start = max(0 - first, 0);
        return Part{start, min(size - first, side) - start};
      };
      Val pixel = (line / planes.tilesDown * planes.height + y) * planes.width;
      Grid cells = {planes.buffer,
                    (pixel + x) * planes.channels + channels.start,
                    planes.width * planes.channels, planes.channels,
                    e.index(kPanelWidth)};
      transformSquare(
          e, transform,
          {cells, inside(y, planes.height), inside(x, planes.width)},
          channels.length, shifted(points, number * tileStride), patch);
    });
  };
  SmallVector<Val *> arguments = planes.arguments();
  arguments.append(points.arguments());
  arguments.append(patch.arguments());
  arguments.append({&tiles.start, &tiles.length, &channels.start,
                    &channels.length, &tileStride});
  e.outline("winograd_tiles" + Twine(int(transform)), arguments, body);
}

/// One product for each point. The table lists the steps of `left` and then
/// consecutive offsets; `rows` and `depths` each choose one of the two.
void multiplyPoints(GemmEmitter &e, Gathered left, Val leftStride, Grid right,
                    Grid products, Val productStride, Val m, Val n, Val k,
                    Val accumulate) {
  e.loop(0, kPoints, 1, [&](Val point) {
    Gathered here = left;
    here.offset = left.offset + point * leftStride;
    emitGatheredProduct(e, here,
                        {right.buffer, right.at(0, point), right.groupStride},
                        {products.buffer, products.at(0, point), productStride},
                        m, n, k, accumulate);
  });
}

/// The grids of one task. Sizes are the most that a task has.
struct Workspace {
  Workspace(Val buffer, Val tiles, Val channels, Val rightDepth,
            Val productRows, Val filters)
      : tileStride(spacedOut(roundUp(channels, kPanelWidth))) {
    Scratch scratch = {buffer, tiles.emitter().index(kPanelWidth)};
    inputs = scratch.takeGrid(tiles * tileStride, kPanelWidth);
    right = scratch.takeGrid(rightDepth * filters, rightDepth * kPanelWidth);
    products = scratch.takeGrid(productRows * filters, kPanelWidth);
    patch = scratch.takeGrid(max(channels, filters), kPanelWidth);
    size = scratch.used;
  }

  Val tileStride, size;
  Grid inputs, right, products, patch;
};

/// What every task starts with: a clear watch, and a table with the offsets of
/// `tiles` tiles and then of `channels` channels.
void prepareTask(GemmEmitter &e, const Workspace &space, Val table, Val tiles,
                 Val channels) {
  Val zero = e.index(0);
  e.store(e.zeroVectors(1)[0], space.inputs.buffer, {0});
  fillTable(e, table, zero, tiles, zero, space.tileStride);
  fillTable(e, table, tiles, channels, zero, e.index(1));
}

/// The filters that one register tile or one panel holds, whichever is more.
int64_t groupWidth(GemmEmitter &e) {
  return std::max(kPanelWidth, e.blocking.panelColumns);
}

Workspace filterWorkspace(GemmEmitter &e, Val buffer, Val tiles, Val channels,
                          Val block) {
  return {buffer, tiles, channels, block, tiles, e.index(groupWidth(e))};
}

void filterTiles(GemmEmitter &e, Planes input, Planes output, Val weights,
                 Part tiles, Part filters, Val block, Val scratch, Val table) {
  auto body = [&] {
    Val zero = e.index(0), width = e.index(groupWidth(e));
    Workspace space =
        filterWorkspace(e, scratch, tiles.length, input.channels, block);
    prepareTask(e, space, table, tiles.length, block);
    transformTiles(e, Transform::Input, input, tiles, {zero, input.channels},
                   space.inputs, space.tileStride, space.patch);
    Val end = filters.start + filters.length;
    e.loop(filters.start, end, width, [&](Val first) {
      Val count = min(end - first, width), padded = roundUp(count, kPanelWidth);
      e.loop(0, input.channels, block, [&](Val channel) {
        Val depth = min(input.channels - channel, block);
        e.loop(0, padded, kPanelWidth, [&](Val panel) {
          Val row = (first + panel) * input.channels + channel * kPanelWidth;
          Grid points = shifted(space.right, panel * block);
          points.groupStride = e.index(kPanelWidth);
          emitTransform(e, Transform::Weight,
                        {weights, row * 9, e.index(3 * kPanelWidth),
                         e.index(kPanelWidth), e.index(9 * kPanelWidth)},
                        points, depth);
        });
        multiplyPoints(
            e,
            {scratch, space.inputs.offset + channel, table, zero, tiles.length},
            space.inputs.columnStride, space.right, space.products, width,
            tiles.length, padded, depth, channel > 0);
      });
      transformTiles(e, Transform::Result, output, tiles, {first, count},
                     space.products, width, space.patch);
    });
  };
  SmallVector<Val *> arguments = input.arguments();
  arguments.append(output.arguments());
  arguments.append({&weights, &tiles.start, &tiles.length, &filters.start,
                    &filters.length, &block, &scratch, &table});
  e.outline("winograd_filter", arguments, body);
}

Workspace gradientWorkspace(Val buffer, Val block, Val channels, Val filters) {
  return {buffer, block,    channels,
          block,  channels, roundUp(filters, kPanelWidth)};
}

/// `out` holds the taps of the first channel.
void gradientOfTiles(GemmEmitter &e, Planes input, Planes cotangent, Grid out,
                     Part tiles, Part channels, Part filters, Val block,
                     Val scratch, Val table) {
  auto body = [&] {
    Val zero = e.index(0), padded = roundUp(filters.length, kPanelWidth);
    Workspace space =
        gradientWorkspace(scratch, block, channels.length, filters.length);
    prepareTask(e, space, table, block, channels.length);
    e.loop(0, tiles.length, block, [&](Val done) {
      Part now = {tiles.start + done, min(tiles.length - done, block)};
      transformTiles(e, Transform::Input, input, now, channels, space.inputs,
                     space.tileStride, space.patch);
      transformTiles(e, Transform::Cotangent, cotangent, now, filters,
                     space.right, e.index(kPanelWidth), space.patch);
      multiplyPoints(e, {scratch, space.inputs.offset, table, block, zero},
                     space.inputs.columnStride, space.right, space.products,
                     padded, channels.length, padded, now.length, done > 0);
    });
    e.loop(0, channels.length, 1, [&](Val c) {
      Val place = (channels.start + c) * 9 * cotangent.channels + filters.start;
      Part taps = {zero, e.index(3)};
      transformSquare(e, Transform::Gradient, {shifted(out, place), taps, taps},
                      filters.length, shifted(space.products, c * padded),
                      space.patch);
    });
  };
  SmallVector<Val *> arguments = input.arguments();
  arguments.append(cotangent.arguments());
  arguments.append(out.arguments());
  arguments.append({&tiles.start, &tiles.length, &channels.start,
                    &channels.length, &filters.start, &filters.length, &block,
                    &scratch, &table});
  e.outline("winograd_filter_gradient", arguments, body);
}

/// Runs `task` for every part, and returns whether all results were finite.
Val runWatched(GemmEmitter &e, ArrayRef<Cut> cuts, Val scratchSize,
               Val tableSize, Val cost,
               function_ref<void(ArrayRef<Part>, Val, Val)> task) {
  int64_t lanes = e.blocking.lanes;
  Val size = e.index(lanes);
  for (const Cut &cut : cuts)
    size = size * cut.count;
  Val watches = flatten(e.alloc(e.element, size));
  forEachPart(e, cuts, cost, [&](ArrayRef<Part> parts, Val number) {
    Val scratch = flatten(e.alloc(e.element, scratchSize));
    task(parts, scratch, allocateTable(e, tableSize));
    e.store(e.loadVector(scratch, {0}, lanes), watches, {number * lanes});
  });
  Val total =
      e.loop(0, size, 1, e.constant(e.element, 0), [&](Val i, Vals sum) {
        return Vals{sum[0] + e.load(watches, {i})};
      })[0];
  return total == 0;
}

Val countTiles(const Filtering &f, const Planes &planes) {
  return f.batch * planes.tilesDown * planes.tilesAcross;
}

} // namespace

Val emitWinogradFilter(GemmEmitter &e, const Filtering &f) {
  Planes input = inputPlanes(f), output = filteredPlanes(f, f.output);
  Val count = countTiles(f, input);
  // The nearest number of blocks; an even one shares out better.
  Val blocks = (count + kBlockTiles / 2) / kBlockTiles;
  Cut tiles = cut(count, select(blocks > 1, roundUp(blocks, 2), 1), 2);
  Cut filters = cut(f.filters,
                    min(ceilDiv(kWantedWinogradTasks, tiles.count),
                        f.filters / kMinTaskFilters),
                    groupWidth(e));
  Val block = cut(f.channels, ceilDiv(f.channels, kBlockChannels), 1).size;
  return runWatched(
      e, {tiles, filters},
      filterWorkspace(e, f.input, tiles.size, f.channels, block).size,
      tiles.size + block, tiles.size * filters.size * f.channels * 6,
      [&](ArrayRef<Part> part, Val scratch, Val table) {
        filterTiles(e, input, output, f.factor, part[0], part[1], block,
                    scratch, table);
      });
}

Val emitWinogradGradient(GemmEmitter &e, const Filtering &f) {
  Planes input = inputPlanes(f), cotangent = filteredPlanes(f, f.factor);
  Val count = countTiles(f, input), matrix = f.channels * f.filters;
  auto cutSide = [](Val size) {
    return cut(size, ceilDiv(size, kGradientSide), kPanelWidth);
  };
  Cut channels = cutSide(f.channels), filters = cutSide(f.filters);
  Cut tiles =
      cut(count,
          min(count / (2 * kBlockTiles),
              ceilDiv(kWantedGradientTasks, channels.count * filters.count)),
          1);
  Val block = cut(tiles.size, ceilDiv(tiles.size, kBlockTiles), 1).size;
  Val scratchSize =
      gradientWorkspace(f.input, block, channels.size, filters.size).size;
  Val isFinite;
  sumOverSlices(e, tiles.count, matrix * 9, f.output, [&](Val partials) {
    isFinite = runWatched(
        e, {tiles, channels, filters}, scratchSize, block + channels.size,
        tiles.size * filters.size * channels.size * 6,
        [&](ArrayRef<Part> part, Val scratch, Val table) {
          Grid out = {partials, part[0].start / tiles.size * matrix * 9,
                      f.filters * 3, f.filters, e.index(kPanelWidth)};
          gradientOfTiles(e, input, cotangent, out, part[0], part[1], part[2],
                          block, scratch, table);
        });
  });
  return isFinite;
}

} // namespace mlarr
