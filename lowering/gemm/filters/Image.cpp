#include "lowering/gemm/filters/Image.h"

#include "lowering/gemm/filters/GatheredProduct.h"

using namespace mlir;

namespace mlarr {
namespace {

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

} // namespace

Val Image::offsetOf(Val tap) const {
  const auto &[z, y, x] = axes;
  Val line = tap / x.taps;
  Val plane = line / y.taps * z.tapStep;
  Val row = plane + line % y.taps * y.tapStep;
  return row + tap % x.taps * x.tapStep;
}

Image paddedImage(GemmEmitter &e, const Filtering &f) {
  const auto &[z, y, x] = f.axes;
  if (!f.isPadded)
    return imageOf(f, f.input, f.channels, {z.size, y.size, x.size});

  Val depth = z.covered(), height = y.covered(), width = x.covered();
  Val stride = spacedOut(f.channels), lines = f.batch * depth * height;
  Val buffer =
      flatten(e.alloc(e.element, lines * width * stride + kPanelWidth));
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

} // namespace mlarr
