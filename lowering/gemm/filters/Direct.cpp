// Filters as matrix products that read the windows in place.

#include "lowering/gemm/Kernels.h"
#include "lowering/gemm/filters/Filters.h"
#include "lowering/gemm/filters/GatheredProduct.h"
#include "lowering/gemm/filters/Image.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace mlarr {
namespace {

/// Enough tasks to share out evenly, where the work allows.
constexpr int64_t kWantedDirectTasks = 16;
/// A task's pixels stay in the L2 cache while the panels pass over them.
constexpr int64_t kMinDirectPixels = 48, kMaxDirectPixels = 192;
constexpr int64_t kPixelBytes = 256 << 10;

/// A task of the gradient packs this many pixels by this many filters at once.
constexpr int64_t kGradientPixels = 192, kGradientFilters = 128;
constexpr int64_t kGradientChannels = 64;
constexpr int64_t kMinSlicePixels = 1024;

/// Lists the places within a window, by channel and tap or the other way round.
void listTaps(GemmEmitter &e, const Image &image, Val table, Val tapsFirst) {
  Val taps = image.taps();
  e.loop(0, taps, 1, [&](Val tap) {
    Val offset = image.offsetOf(tap);
    e.loop(0, image.channels, 1, [&](Val c) {
      e.store((offset + c).to(table.elementType()), table,
              {select(tapsFirst, tap * image.channels + c, c * taps + tap)});
    });
  });
}

void filterPart(GemmEmitter &e, Image image, Val depth, Panels weights,
                Rows out, Part pixels, Val filters, Val table) {
  auto body = [&] {
    Val zero = e.index(0);
    listTaps(e, image, table, /*tapsFirst=*/zero != 0);
    listPixels(e, image, table, depth, pixels);
    emitGatheredProduct(e, {image.buffer, zero, table, depth, zero}, weights,
                        out, pixels.length, filters, depth, zero != 0);
  };
  e.outline("filter",
            image.argumentsWith({&depth, &weights.buffer, &weights.offset,
                                 &weights.stride, &out.buffer, &out.offset,
                                 &out.stride, &pixels.start, &pixels.length,
                                 &filters, &table}),
            body);
}

/// Sums over `pixels` for some `channels`.
void gradientPart(GemmEmitter &e, Image image, Val depth, Rows cotangent,
                  Rows out, Part pixels, Part channels, Val filters, Val table,
                  Val scratch) {
  auto body = [&] {
    // With a product for each tap, the rows of a strip share a cache line.
    Val zero = e.index(0), byTap = image.channels >= kPanelWidth;
    Val taps = depth / image.channels, products = select(byTap, taps, 1);
    Val rowsPerChannel = taps / products;
    listTaps(e, image, table, byTap);
    e.loop(0, max(pixels.length, 1), kGradientPixels, [&](Val done) {
      Part now = {pixels.start + done,
                  min(pixels.length - done, kGradientPixels)};
      listPixels(e, image, table, depth, now);
      emitPack(e, {cotangent.from(now.start, 0), false}, filters, now.length,
               kPanelWidth, scratch, zero);
      e.loop(0, products, 1, [&](Val tap) {
        Val rows = tap * image.channels + channels.start * rowsPerChannel;
        emitGatheredProduct(
            e, {image.buffer, zero, table, rows, depth},
            {scratch, zero, Blocking::panelSize(now.length, kPanelWidth)},
            {out.buffer, out.at(channels.start * taps + tap, 0),
             out.stride * products},
            channels.length * rowsPerChannel, filters, now.length, done > 0);
      });
    });
  };
  e.outline("filter_gradient",
            image.argumentsWith({&depth, &cotangent.buffer, &cotangent.offset,
                                 &cotangent.stride, &out.buffer, &out.offset,
                                 &out.stride, &pixels.start, &pixels.length,
                                 &channels.start, &channels.length, &filters,
                                 &table, &scratch}),
            body);
}

} // namespace

void emitDirectFilter(GemmEmitter &e, const Filtering &f) {
  const Blocking &b = e.blocking;
  Image image = paddedImage(e, f);
  Val depth = f.channels * f.taps(), count = f.pixels();
  Val rowBytes = max(f.channels, 1) * (e.element.getIntOrFloatBitWidth() / 8) *
                 f.axes[1].stride * f.axes[2].stride;
  Val most =
      max(min(kPixelBytes / rowBytes, kMaxDirectPixels), 2 * kMinDirectPixels);
  Cut pixels = cut(count, ceilDiv(count, most), b.stripRows);
  // Each task lists its windows anew, so it takes at least two panels.
  int64_t unit = 2 * kPanelWidth;
  Val parts = ceilDiv(kWantedDirectTasks, pixels.count);
  Cut filters = cut(f.filters, parts, unit);
  forEachPart(
      e, {pixels, filters}, pixels.size * filters.size * (depth + 8) / b.lanes,
      [&](ArrayRef<Part> part, Val) {
        Val first = part[1].start;
        filterPart(
            e, image, depth, {f.factor, first * depth, depth * kPanelWidth},
            {f.output, part[0].start * f.filters + first, f.filters}, part[0],
            part[1].length, allocateTable(e, depth + pixels.size));
      });
}

void emitDirectGradient(GemmEmitter &e, const Filtering &f) {
  const Blocking &b = e.blocking;
  Image image = paddedImage(e, f);
  Val depth = f.channels * f.taps(), results = depth * f.filters;
  Cut channels = cut(f.channels, ceilDiv(f.channels, kGradientChannels), 1);
  Cut filters =
      cut(f.filters, ceilDiv(f.filters, kGradientFilters), kPanelWidth);
  Cut pixels =
      cut(f.pixels(),
          min(f.pixels() / kMinSlicePixels,
              ceilDiv(kWantedDirectTasks, channels.count * filters.count)),
          1);
  sumOverSlices(e, pixels.count, results, f.output, [&](Val partials) {
    forEachPart(
        e, {pixels, filters, channels},
        channels.size * f.taps() * filters.size * (pixels.size + 8) / b.lanes,
        [&](ArrayRef<Part> part, Val) {
          Val first = part[1].start, slice = part[0].start / pixels.size;
          Val table = allocateTable(e, depth + kGradientPixels);
          Val scratch = flatten(
              e.alloc(e.element,
                      Blocking::panelSize(kGradientPixels, kGradientFilters)));
          gradientPart(e, image, depth, {f.factor, first, f.filters},
                       {partials, slice * results + first, f.filters}, part[0],
                       part[2], part[1].length, table, scratch);
        });
  });
}

} // namespace mlarr
