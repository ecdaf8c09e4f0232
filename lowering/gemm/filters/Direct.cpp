// Filters as matrix products that read the windows in place.

#include "lowering/gemm/Kernels.h"
#include "lowering/gemm/filters/Filters.h"
#include "lowering/gemm/filters/GatheredProduct.h"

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

/// The input with its padding, so that every window lies inside.
struct Image {
  Val buffer, batchStride;
  struct Axis {
    Val windows, taps, windowStep, tapStep;
  };
  std::array<Axis, 3> axes;
  Val channels;

  SmallVector<Val *> argumentsWith(ArrayRef<Val *> others) {
    SmallVector<Val *> arguments = {&buffer, &batchStride, &channels};
    for (Axis &axis : axes)
      arguments.append(
          {&axis.windows, &axis.taps, &axis.windowStep, &axis.tapStep});
    arguments.append(others.begin(), others.end());
    return arguments;
  }
};

Image imageOf(const Filtering &f, Val buffer, Val pixelStride,
              ArrayRef<Val> sizes) {
  Image image = {buffer, pixelStride, {}, f.channels};
  for (size_t i = f.axes.size(); i-- > 0;) {
    const FilterAxis &axis = f.axes[i];
    image.axes[i] = {axis.windows, axis.taps, axis.stride * image.batchStride,
                     axis.dilation * image.batchStride};
    image.batchStride = image.batchStride * sizes[i];
  }
  return image;
}

/// Writes `length` pixels, of which those from `first` to `end` are copies.
void padLine(GemmEmitter &e, Rows from, Rows to, Val first, Val end, Val length,
             Val channels) {
  int64_t lanes = e.blocking.lanes;
  auto body = [&] {
    Val whole = roundDown(channels, lanes);
    e.loop(0, length, 1, [&](Val x) {
      auto write = [&](bool copies) {
        auto move = [&](Val c, int64_t count) {
          Val value = e.constant(vectorOf(e.element, count), 0);
          if (copies)
            value = count ? e.loadVector(from.buffer, {from.at(x, c)}, count)
                          : e.load(from.buffer, {from.at(x, c)});
          e.store(value, to.buffer, {to.at(x, c)});
        };
        e.loop(0, whole, lanes, [&](Val c) { move(c, lanes); });
        e.loop(whole, channels, 1, [&](Val c) { move(c, 0); });
      };
      e.when((x >= first) & (x < end), [&] { write(true); },
             [&] { write(false); });
    });
  };
  e.outline("pad_line",
            {&from.buffer, &from.offset, &from.stride, &to.buffer, &to.offset,
             &to.stride, &first, &end, &length, &channels},
            body);
}

Image paddedImage(GemmEmitter &e, const Filtering &f) {
  const auto &[z, y, x] = f.axes;
  if (!f.isPadded)
    return imageOf(f, f.input, f.channels, {z.size, y.size, x.size});

  Val depth = z.covered(), height = y.covered(), width = x.covered();
  Val stride = spacedOut(f.channels), lines = f.batch * depth * height;
  Val buffer = flatten(e.alloc(e.element, lines * width * stride));
  Cut each = {lines, e.index(1), lines};
  forEachPart(
      e, each, width * (stride / e.blocking.lanes + 2),
      [&](ArrayRef<Part>, Val line) {
        Val row = line % height - y.before, plane = line / height;
        Val layer = plane % depth - z.before, image = plane / depth;
        Val isInside =
            (row >= 0) & (row < y.size) & (layer >= 0) & (layer < z.size);
        Val source = ((image * z.size + layer) * y.size + row) * x.size;
        padLine(e, {f.input, (source - x.before) * f.channels, f.channels},
                {buffer, line * width * stride, stride}, x.before,
                select(isInside, x.before + x.size, 0), width, f.channels);
      });
  return imageOf(f, buffer, stride, {depth, height, width});
}

/// Lists where the windows of these pixels start.
void listPixels(GemmEmitter &e, const Image &image, Val table, Val at,
                Part pixels) {
  const auto &[z, y, x] = image.axes;
  Val end = pixels.start + pixels.length;
  e.loop(pixels.start / x.windows, ceilDiv(end, x.windows), 1, [&](Val line) {
    Val plane = line / y.windows, origin = line * x.windows;
    Val start = plane / z.windows * image.batchStride +
                plane % z.windows * z.windowStep +
                line % y.windows * y.windowStep;
    Val first = max(pixels.start, origin);
    fillTable(e, table, at + first - pixels.start,
              min(end, origin + x.windows) - first,
              start + (first - origin) * x.windowStep, x.windowStep);
  });
}

/// Lists the places within a window, by channel and tap or the other way round.
void listTaps(GemmEmitter &e, const Image &image, Val table, Val tapsFirst) {
  const auto &[z, y, x] = image.axes;
  Val taps = z.taps * y.taps * x.taps;
  e.loop(0, taps, 1, [&](Val tap) {
    Val line = tap / x.taps;
    Val offset = line / y.taps * z.tapStep + line % y.taps * y.tapStep +
                 tap % x.taps * x.tapStep;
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
