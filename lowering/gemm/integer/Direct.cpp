// A block of one panel is widened to pairs, and stays in the L1 cache while
// strips of pixels pass over it.

#include "lowering/gemm/filters/Image.h"
#include "lowering/gemm/integer/IntegerFilters.h"
#include "lowering/gemm/integer/Pairs.h"

using namespace mlir;

namespace mlarr {
namespace {

/// So many steps cannot overflow an `i32`, whatever the elements are.
constexpr int64_t kMaxBlockSteps = 255;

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

void widenPairs(GemmEmitter &e, const BytePanel &panel, Part steps, Val pairs) {
  Vals first = {steps.start / panel.taps * 2, steps.start % panel.taps};
  e.loop(0, steps.length, 1, first, [&](Val step, Vals place) {
    Val channel = place[0], tap = place[1];
    Val widened = panel.loadPairs(channel, tap, 0, kPanelWidth);
    e.store(widened, pairs, {step * kStepSize});
    Val isLastTap = tap + 1 == panel.taps;
    return Vals{select(isLastTap, channel + 2, channel),
                select(isLastTap, 0, tap + 1)};
  });
}

void multiplyWindows(GemmEmitter &e, const PairBlock &block, Val first,
                     int64_t count) {
  Vals windows;
  for (int64_t i = 0; i < count; ++i)
    windows.push_back(startingAt(
        block.image.buffer, offsetAt(e, block.table, block.steps + first + i)));
  Val adds = block.part.start > 0;
  multiplyPairs(
      e, windows,
      [&](Val step) {
        return offsetAt(e, block.table, block.part.start + step);
      },
      {block.pairs, e.index(0), block.part.length},
      [&](int64_t row, Val column, Val sums) {
        Val place = block.out.at(first + row, column);
        storeAsFloats(sums, block.out.buffer, place, block.width - column,
                      adds);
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
    e.loop(0, filters, kPanelWidth, [&](Val j) {
      BytePanel panel = {weights.buffer,
                         weights.offset + j / kPanelWidth * weights.stride,
                         image.channels, image.taps()};
      e.loop(0, blocks.count, 1, [&](Val number) {
        Part part = {blocks.start(number), blocks.length(number)};
        PairBlock block = {image, table,          steps,      part,
                           pairs, out.from(0, j), filters - j};
        widenPairs(e, panel, part, pairs);
        forEachPairStrip(e, pixels.length, [&](Val first, int64_t count) {
          multiplyWindows(e, block, first, count);
        });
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
  Cut pixels = cut(count, ceilDiv(count, most), kPairStripRows);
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
