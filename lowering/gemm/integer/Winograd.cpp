// Winograd's F(4x4, 3x3), exactly. The fractions of the weights' transform move
// to the result's, which then gives 24 * 24 = 9 * 64 times the result. The sums
// on the way wrap around, but modulo 2^32 the 9 has an inverse, and that leaves
// the result in the upper 26 bits.

#include "lowering/gemm/filters/Image.h"
#include "lowering/gemm/integer/IntegerFilters.h"
#include "lowering/gemm/integer/Pairs.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace mlarr {
namespace {

constexpr int64_t kTile = 4, kPatch = 6, kPatchPoints = kPatch * kPatch;
constexpr int64_t kInverseOfNine = 0x38E38E39, kSpareBits = 6;
constexpr int64_t kLargestInput = 300, kMostChannels = 96;
static_assert(uint32_t(9 * kInverseOfNine) == 1);
static_assert(100 * kLargestInput <= INT16_MAX, "a transformed input fits");
static_assert(9 * kMostChannels * kLargestInput * 128 <= INT32_MAX >>
                  kSpareBits,
              "a block's result fits");

/// A task's tiles times the channels of a block. Its scratch memory then about
/// fills an L2 cache.
constexpr int64_t kTileElements = 2304, kMostTiles = 36;
constexpr int64_t kWantedTileTasks = 8;
/// A task transforms its tiles anew, which fewer filters would not repay.
constexpr int64_t kFewestTaskFilters = 64;

// The distances between points, in scratch memory. An odd number of cache lines
// spreads them over all sets.
constexpr int64_t kInputPoint = kMostTiles * kMostChannels + 32;
constexpr int64_t kWeightPoint = kMostChannels * kPanelWidth + 32;
constexpr int64_t kSumPoint = (kMostTiles + 1) * kPanelWidth;

Vals transformInput(ArrayRef<Val> d) {
  Val even = d[4] - d[2], odd = d[3] - d[1];
  Val nearEven = d[4] - d[2] * 4, nearOdd = d[3] - d[1] * 4;
  Val first = (d[0] - d[2]) * 4, last = d[5] - d[3];
  return {first + even,   nearEven + nearOdd, nearEven - nearOdd,
          even + odd * 2, even - odd * 2,     last - odd * 4};
}

Vals transformWeight(ArrayRef<Val> g) {
  Val near = g[0] + g[2], far = g[0] + g[2] * 4, twice = g[1] * 2;
  return {g[0], near + g[1], near - g[1], far + twice, far - twice, g[2]};
}

Vals transformResult(ArrayRef<Val> m) {
  Val nearSum = (m[1] + m[2]) * 4, nearDifference = (m[1] - m[2]) * 4;
  Val farSum = m[3] + m[4], farDifference = m[3] - m[4];
  Val last = m[5] * 24 - nearDifference;
  return {m[0] * 6 + farSum - nearSum, farDifference * 2 - nearDifference,
          farSum * 4 - nearSum, farDifference * 8 + last};
}

/// Transforms the rows and then the columns of a square, and stores the points.
void transformSquare(Vals (*transform)(ArrayRef<Val>), int64_t side,
                     function_ref<Val(int64_t, int64_t)> load, Val buffer,
                     Val position, int64_t pointStride) {
  SmallVector<Vals> columns(kPatch);
  for (int64_t y = 0; y < side; ++y) {
    Vals row;
    for (int64_t x = 0; x < side; ++x)
      row.push_back(load(y, x));
    for (auto [column, value] : llvm::zip_equal(columns, transform(row)))
      column.push_back(value);
  }
  for (int64_t x = 0; x < kPatch; ++x) {
    Vals points = transform(columns[x]);
    for (int64_t y = 0; y < kPatch; ++y)
      buffer.emitter().store(points[y], buffer,
                             {position + (y * kPatch + x) * pointStride});
  }
}

/// Some tiles by some filters, with the scratch memory for their points.
struct TileTask {
  /// Padded to whole tiles.
  Image image;
  Val weights, output, height, width, filterCount;
  Part tiles, filters;
  Val blockChannels;
  Val inputPoints, weightPoints, sums;

  SmallVector<Val *> arguments() {
    return image.argumentsWith({&weights, &output, &height, &width,
                                &filterCount, &tiles.start, &tiles.length,
                                &filters.start, &filters.length, &blockChannels,
                                &inputPoints, &weightPoints, &sums});
  }

  /// `body` gets a tile's number in the task, its image, and its first pixel.
  void forEachTile(function_ref<void(Val, Val, Val, Val)> body) const {
    Val down = image.axes[1].windows, across = image.axes[2].windows;
    Val line = tiles.start * kTile / across;
    Vals first = {line * kTile / down, line * kTile % down,
                  tiles.start * kTile % across};
    down.emitter().loop(0, tiles.length, 1, first, [&](Val tile, Vals at) {
      body(tile, at[0], at[1], at[2]);
      Val x = at[2] + kTile, endsLine = x == across;
      Val y = select(endsLine, at[1] + kTile, at[1]), endsImage = y == down;
      return Vals{select(endsImage, at[0] + 1, at[0]), select(endsImage, 0, y),
                  select(endsLine, 0, x)};
    });
  }
};

/// What the last vector reads beyond the channels meets no weights.
void transformInputs(GemmEmitter &e, const TileTask &task, Part channels) {
  const Image &image = task.image;
  Val rowStep = image.axes[1].windowStep, pixelStep = image.axes[2].windowStep;
  int64_t lanes = std::min(e.blocking.lanes, kPanelWidth);
  task.forEachTile([&](Val tile, Val number, Val top, Val left) {
    Val corner = number * image.batchStride + channels.start;
    corner = corner + top * rowStep;
    corner = corner + left * pixelStep;
    e.loop(0, channels.length, lanes, [&](Val c) {
      auto load = [&](int64_t y, int64_t x) {
        Val row = corner + c + y * rowStep;
        return e.loadVector(image.buffer, {row + x * pixelStep}, lanes);
      };
      transformSquare(transformInput, kPatch, load, task.inputPoints,
                      tile * kMostChannels + c, kInputPoint);
    });
  });
}

void transformWeights(GemmEmitter &e, const TileTask &task, Part channels,
                      Val filter) {
  Val count = task.image.channels;
  BytePanel panel = {task.weights, filter * count * 9, count, e.index(9)};
  int64_t lanes = pairLanes(e);
  e.loop(0, channels.length, 2, [&](Val c) {
    e.loop(0, kPanelWidth, lanes, [&](Val column) {
      auto load = [&](int64_t y, int64_t x) {
        return panel.loadPairs(channels.start + c, 3 * y + x, column, lanes);
      };
      Val step = c * kPanelWidth;
      transformSquare(transformWeight, 3, load, task.weightPoints,
                      step + column * 2, kWeightPoint);
    });
  });
}

/// Meanwhile it fetches the bytes of the weights from `upcoming` on.
void multiplyTilePoints(GemmEmitter &e, const TileTask &task, Val steps,
                        Val upcoming) {
  // A step of the weights has 288 bytes.
  Val share = steps * (9 * kStepSize / kPatchPoints);
  e.loop(0, kPatchPoints, 1, [&](Val point) {
    e.loop(0, share, 64, [&](Val byte) {
      e.prefetch(task.weights, upcoming + point * share + byte);
    });
    PairPanel panel = {task.weightPoints, point * kWeightPoint, steps};
    Val inputs = point * kInputPoint, sums = point * kSumPoint;
    forEachPairStrip(e, task.tiles.length, [&](Val first, int64_t count) {
      Vals rows;
      for (int64_t i = 0; i < count; ++i)
        rows.push_back(
            startingAt(task.inputPoints, e.index(i * kMostChannels)));
      Val start = inputs + first * kMostChannels;
      Val place = sums + first * kPanelWidth;
      multiplyPairs(
          e, rows, [&](Val step) { return start + step * 2; }, panel,
          [&](int64_t row, Val column, Val values) {
            e.store(values, task.sums, {place + column + row * kPanelWidth});
          });
    });
  });
}

void transformResults(GemmEmitter &e, const TileTask &task, Val filter,
                      Val adds) {
  int64_t lanes = pairLanes(e);
  Val count = min(task.filterCount - filter, kPanelWidth);
  auto transformLine = [&](Val first, int64_t stride) {
    Vals line;
    for (int64_t i = 0; i < kPatch; ++i)
      line.push_back(e.loadVector(task.sums, {first + i * stride}, lanes));
    return transformResult(line);
  };
  constexpr int64_t kSumRow = kPatch * kSumPoint;
  task.forEachTile([&](Val tile, Val number, Val top, Val left) {
    e.loop(0, count, lanes, [&](Val column) {
      Val start = tile * kPanelWidth + column;
      e.loop(start, start + kSumRow, kSumPoint, [&](Val first) {
        Vals line = transformLine(first, kSumRow);
        for (int64_t y = 0; y < kTile; ++y)
          e.store(line[y], task.sums, {first + y * kSumRow});
      });
      e.loop(0, min(task.height - top, kTile), 1, [&](Val y) {
        Vals line = transformLine(start + y * kSumRow, kSumPoint);
        Val pixel = (number * task.height + top + y) * task.width + left;
        for (int64_t x = 0; x < kTile; ++x)
          e.when(left + x < task.width, [&] {
            Val exact = line[x] * kInverseOfNine >> kSpareBits;
            Val place = (pixel + x) * task.filterCount + filter + column;
            storeAsFloats(exact, task.output, place, count - column, adds);
          });
      });
    });
  });
}

void runTileTask(GemmEmitter &e, TileTask task) {
  e.outline("winograd", task.arguments(), [&] {
    Val count = task.image.channels;
    Val end = task.filters.start + task.filters.length;
    e.loop(0, count, task.blockChannels, [&](Val first) {
      Part channels = {first, min(count - first, task.blockChannels)};
      Val steps = ceilDiv(channels.length, 2);
      transformInputs(e, task, channels);
      e.loop(task.filters.start, end, kPanelWidth, [&](Val filter) {
        transformWeights(e, task, channels, filter);
        Val nextPanel = (filter + kPanelWidth) * count;
        multiplyTilePoints(e, task, steps,
                           (nextPanel + first * kPanelWidth) * 9);
        transformResults(e, task, filter, first > 0);
      });
    });
  });
}

Val hasSmallValues(GemmEmitter &e, const Filtering &f) {
  Val input = f.input, largest = flatten(e.alloc(e.element, 1));
  Val count = f.batch * f.axes[1].size * f.axes[2].size * f.channels;
  e.outline("largest", {&input, &count, &largest}, [&] {
    // Read as unsigned, even the `abs` of the lowest value is right.
    auto larger = [&](Val a, Val b) { return e.emit<arith::MaxUIOp>(a, b); };
    int64_t lanes = 2 * e.blocking.lanes;
    Val whole = roundDown(count, lanes);
    Val zeros = e.constant(vectorOf(e.element, lanes), 0);
    Val most = e.loop(0, whole, lanes, zeros, [&](Val i, Vals most) {
      return Vals{larger(most[0], abs(e.loadVector(input, {i}, lanes)))};
    })[0];
    most =
        e.emit<vector::ReductionOp>(vector::CombiningKind::MAXUI, most.value());
    most = e.loop(whole, count, 1, most, [&](Val i, Vals most) {
      return Vals{larger(most[0], abs(e.load(input, {i})))};
    })[0];
    e.store(most, largest, {0});
  });
  return lessUnsigned(e.load(largest, {0}), kLargestInput + 1);
}

void filterByTiles(GemmEmitter &e, const Filtering &f) {
  Filtering tiled = f;
  tiled.isPadded = true;
  for (int axis : {1, 2})
    tiled.axes[axis].windows = roundUp(f.axes[axis].windows, kTile);
  Image image = paddedImage(e, tiled);

  Val block =
      cut(f.channels, ceilDiv(f.channels, kMostChannels), kPanelWidth).size;
  Val count = tiled.pixels() / (kTile * kTile);
  Val most = min(roundDown(kTileElements / block, kPairStripRows), kMostTiles);
  Cut tiles = cut(count, ceilDiv(count, most), 2);
  Val parts = min(ceilDiv(kWantedTileTasks, tiles.count),
                  f.filters / kFewestTaskFilters);
  Cut filters = cut(f.filters, parts, kPanelWidth);
  Val products = tiles.size * filters.size * f.channels * kPatchPoints;
  forEachPart(e, {tiles, filters}, products / e.blocking.lanes,
              [&](ArrayRef<Part> part, Val) {
                auto points = [&](Type element, int64_t stride) {
                  return flatten(e.alloc(element, kPatchPoints * stride));
                };
                runTileTask(e, {image, f.factor, f.output, f.axes[1].windows,
                                f.axes[2].windows, f.filters, part[0], part[1],
                                block, points(e.element, kInputPoint),
                                points(e.element, kWeightPoint),
                                points(e.builder.getI32Type(), kSumPoint)});
              });
}

} // namespace

Val emitIntegerWinograd(GemmEmitter &e, const Filtering &f) {
  Val fits = hasSmallValues(e, f);
  e.when(fits, [&] { filterByTiles(e, f); });
  return fits;
}

} // namespace mlarr
