// A step of the sum takes two neighbouring channels at one tap. A block of one
// panel is widened to such pairs, and stays in the L1 cache while strips of
// pixels pass over it.

#include "lowering/gemm/integer/IntegerFilter.h"

#include "lowering/gemm/filters/GatheredProduct.h"
#include "lowering/gemm/filters/Image.h"
#include "lowering/gemm/integer/PairSums.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace mlarr {
namespace {

/// So many steps cannot overflow an `i32`, whatever the elements are. The sums
/// of several blocks are added in `f32`.
constexpr int64_t kMaxBlockSteps = 255;
constexpr int64_t kStepSize = 2 * kPanelWidth;
constexpr int64_t kIntegerStripRows = 6;

constexpr int64_t kWantedIntegerTasks = 16;
/// A task's pixels stay in the L2 cache while the panels pass over them.
constexpr int64_t kMinIntegerPixels = 96, kMaxIntegerPixels = 192;
constexpr int64_t kIntegerPixelElements = 128 << 10;

/// Some pixels by one panel, over some steps.
struct PairBlock {
  Image image;
  /// The offsets of all `steps`, and then those of the pixels.
  Val table, steps;
  Part part;
  Val pairs;
  Rows out;
  Val width;
};

Val offsetAt(GemmEmitter &e, Val table, Val at) {
  return e.load(table, {at}).to(e.builder.getIndexType());
}

/// Step `s` is tap `s % taps` of channel pair `s / taps`.
void listSteps(GemmEmitter &e, const Image &image, Val table) {
  Val taps = image.taps();
  e.loop(0, taps, 1, [&](Val tap) {
    Val offset = image.offsetOf(tap);
    e.loop(0, ceilDiv(image.channels, 2), 1, [&](Val pair) {
      e.store((offset + pair * 2).to(table.elementType()), table,
              {pair * taps + tap});
    });
  });
}

/// An odd last channel gets zeros as its partner.
void widenPairs(GemmEmitter &e, const PairBlock &block, Val weights,
                Val panel) {
  SmallVector<int64_t> alternating;
  for (int64_t filter = 0; filter < kPanelWidth; ++filter)
    alternating.append({filter, filter + kPanelWidth});
  Val taps = block.image.taps(), channels = block.image.channels;
  Val start = block.part.start;
  Vals place = {start / taps * 2, start % taps};
  e.loop(0, block.part.length, 1, place, [&](Val step, Vals place) {
    Val channel = place[0], tap = place[1];
    auto row = [&](Val number) {
      return e.loadVector(
          weights, {panel + (number * taps + tap) * kPanelWidth}, kPanelWidth);
    };
    Val first = row(channel);
    Val second = e.choose(
        channel + 1 < channels, [&] { return Vals{row(channel + 1)}; },
        [&] { return Vals{e.constant(first.type(), 0)}; })[0];
    e.store(e.emit<vector::ShuffleOp>(first, second, alternating).to(e.element),
            block.pairs, {step * kStepSize});
    Val isLastTap = tap + 1 == taps;
    Val nextChannel = select(isLastTap, channel + 2, channel);
    return Vals{nextChannel, select(isLastTap, 0, tap + 1)};
  });
}

/// `sums` has `vectors` for each row from `row` on.
void storeSums(GemmEmitter &e, const PairBlock &block, ArrayRef<Val> sums,
               Val row, Val column, int64_t vectors) {
  int64_t lanes = sums[0].lanes();
  const Rows &out = block.out;
  auto store = [&](bool isWhole, bool adds) {
    for (auto [i, sum] : llvm::enumerate(sums)) {
      Val at = column + i % vectors * lanes;
      Val place = out.at(row + i / vectors, at);
      Val total = sum.to(out.buffer.elementType()), mask;
      if (!isWhole)
        mask = e.firstLanes(block.width - at, lanes);
      if (adds)
        total = total + (isWhole ? e.loadVector(out.buffer, {place}, lanes)
                                 : e.loadMasked(out.buffer, {place}, mask));
      isWhole ? e.store(total, out.buffer, {place})
              : e.storeMasked(total, out.buffer, {place}, mask);
    }
  };
  auto storeOrAdd = [&](bool isWhole) {
    e.when(
        block.part.start > 0, [&] { store(isWhole, true); },
        [&] { store(isWhole, false); });
  };
  e.when(
      block.width >= kPanelWidth, [&] { storeOrAdd(true); },
      [&] { storeOrAdd(false); });
}

void multiplyPairs(GemmEmitter &e, const PairBlock &block, Val row,
                   int64_t rows) {
  PairSums pairs(e);
  int64_t vectors = std::min<int64_t>(2, kPanelWidth / pairs.lanes);
  Vals windows;
  for (int64_t i = 0; i < rows; ++i)
    windows.push_back(startingAt(
        block.image.buffer, offsetAt(e, block.table, block.steps + row + i)));
  e.loop(0, kPanelWidth, vectors * pairs.lanes, [&](Val column) {
    Vals zeros(rows * vectors, pairs.zero());
    Vals sums = e.loop(0, block.part.length, 1, zeros, [&](Val p, Vals sums) {
      Val offset = offsetAt(e, block.table, block.part.start + p);
      Vals weights;
      for (int64_t v = 0; v < vectors; ++v)
        weights.push_back(e.loadVector(
            block.pairs, {(column + v * pairs.lanes) * 2 + p * kStepSize},
            2 * pairs.lanes));
      Val *sum = sums.begin();
      for (Val window : windows) {
        Val pair = pairs.loadRepeated(window, offset);
        for (Val weight : weights) {
          *sum = pairs.add(*sum, pair, weight);
          ++sum;
        }
      }
      return sums;
    });
    for (Val &sum : sums)
      sum = pairs.total(sum);
    storeSums(e, block, sums, row, column, vectors);
  });
}

void integerPart(GemmEmitter &e, Image image, Panels weights, Rows out,
                 Part pixels, Val filters, Val table, Val pairs) {
  auto body = [&] {
    Val steps = ceilDiv(image.channels, 2) * image.taps();
    listSteps(e, image, table);
    listPixels(e, image, table, steps, pixels);
    // Even an empty sum takes one block, which stores the zeros.
    Cut blocks = cut(steps, ceilDiv(steps, kMaxBlockSteps), 1);
    Val fullEnd = roundDown(pixels.length, kIntegerStripRows);
    e.loop(0, filters, kPanelWidth, [&](Val j) {
      e.loop(0, blocks.count, 1, [&](Val number) {
        Part part = {blocks.start(number), blocks.length(number)};
        PairBlock block = {image, table,          steps,      part,
                           pairs, out.from(0, j), filters - j};
        widenPairs(e, block, weights.buffer,
                   weights.offset + j / kPanelWidth * weights.stride);
        e.loop(0, fullEnd, kIntegerStripRows, [&](Val row) {
          multiplyPairs(e, block, row, kIntegerStripRows);
        });
        e.loop(fullEnd, pixels.length, 1,
               [&](Val row) { multiplyPairs(e, block, row, 1); });
      });
    });
  };
  e.outline(
      "filter",
      image.argumentsWith({&weights.buffer, &weights.offset, &weights.stride,
                           &out.buffer, &out.offset, &out.stride, &pixels.start,
                           &pixels.length, &filters, &table, &pairs}),
      body);
}

} // namespace

void emitIntegerFilter(GemmEmitter &e, Filtering f) {
  // The last pair of an odd number of channels reads one element further, which
  // only a copy is sure to have.
  f.isPadded |= f.channels.constant().value_or(1) % 2 != 0;
  Image image = paddedImage(e, f);
  Val depth = f.channels * f.taps(), count = f.pixels();
  Val steps = ceilDiv(f.channels, 2) * f.taps();
  Val perPixel = max(f.channels, 1) * f.axes[1].stride * f.axes[2].stride;
  Val most = max(min(kIntegerPixelElements / perPixel, kMaxIntegerPixels),
                 kMinIntegerPixels);
  Cut pixels = cut(count, ceilDiv(count, most), kIntegerStripRows);
  // Each task lists its windows anew, so it takes at least two panels.
  Cut filters = cut(f.filters, ceilDiv(kWantedIntegerTasks, pixels.count),
                    2 * kPanelWidth);
  Val cost = pixels.size * filters.size * (depth + 8) / e.blocking.lanes;
  forEachPart(e, {pixels, filters}, cost, [&](ArrayRef<Part> part, Val) {
    Val first = part[1].start;
    Val table = allocateTable(e, steps + pixels.size);
    Val pairs = flatten(e.alloc(e.element, kMaxBlockSteps * kStepSize));
    integerPart(e, image, {f.factor, first * depth, depth * kPanelWidth},
                {f.output, part[0].start * f.filters + first, f.filters},
                part[0], part[1].length, table, pairs);
  });
}

} // namespace mlarr
