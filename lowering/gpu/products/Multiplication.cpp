#include "lowering/gpu/products/Multiplication.h"

#include "dialect/rules/Rules.h"
#include "lowering/cpu/Buffers.h"
#include "lowering/gemm/Product.h"
#include "lowering/gpu/threads/Chunks.h"
#include "lowering/gpu/threads/Launch.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace mlarr::device {
namespace {

MatrixAxis stridedAxis(Val size, Val stride) {
  return {size, [=](Val index) { return Displacement{index * stride}; }};
}

Val isMadeOfVectors(Val buffer, ArrayRef<Val> steps) {
  int64_t bytes = itemSizeOf(cast<MemRefType>(buffer.type()));
  Alignment alignment(buffer.emitter(), kVectorBytes / bytes);
  alignment.require(buffer, steps);
  return alignment.holds();
}

Val noOrigin(Val position) { return position.emitter().index(0); }

Matrix stridedMatrix(const Factor &factor, Val outer, Val depth,
                     Vals batchStrides = {}) {
  auto [buffer, offset, stride] = factor.rows;
  Val one = outer.emitter().index(1);
  batchStrides.append({offset, stride, factor.alongK ? depth : outer});
  return {buffer,
          stridedAxis(outer, factor.alongK ? stride : one),
          stridedAxis(depth, factor.alongK ? one : stride),
          factor.alongK,
          isMadeOfVectors(buffer, batchStrides),
          noOrigin};
}

/// Keeps an empty tensor from dividing by zero.
Vals atLeastOne(ArrayRef<Val> sizes) {
  return llvm::map_to_vector(sizes, [](Val size) { return max(size, 1); });
}

/// The input's windows, with a row for each pixel of the result. A row holds
/// the channels of each tap in turn, as memory does.
Matrix windowsOf(Emitter &e, const FilterCall &call) {
  const Vals &sizes = call.sizes;
  const Sliding &sliding = call.sliding;
  Val channels = sizes[1];
  Vals image = {sizes[0]}, pixels = image, taps, bounds;
  SmallVector<size_t> padded;
  for (auto [axis, count] : llvm::enumerate(sliding.kernel)) {
    image.push_back(sizes[3 + 2 * axis]);
    pixels.push_back(sizes[4 + 2 * axis]);
    taps.push_back(e.index(count));
    if (sliding.before[axis] > 0 || sliding.after[axis] > 0) {
      padded.push_back(axis);
      bounds.push_back(image.back());
    }
  }
  image.push_back(channels);
  taps.push_back(channels);
  Vals strides = denseStrides(e, image);

  auto displace = [=](Val offset, function_ref<Val(size_t)> coordinateOn) {
    Displacement result{offset};
    for (size_t axis = 0; axis + 2 < strides.size(); ++axis) {
      Val coordinate = coordinateOn(axis);
      result.offset = result.offset + coordinate * strides[axis + 1];
      if (llvm::is_contained(padded, axis))
        result.coordinates.push_back(coordinate);
    }
    return result;
  };
  auto atPixel = [=, grid = atLeastOne(pixels)](Val index) {
    Vals point = unravel(index, grid);
    return displace(point[0] * strides[0], [&](size_t axis) {
      return point[axis + 1] * sliding.strides[axis] - sliding.before[axis];
    });
  };
  auto atTap = [=, grid = atLeastOne(taps)](Val index) {
    Vals point = unravel(index, grid);
    return displace(point.back(), [&](size_t axis) {
      return point[axis] * sliding.dilations[axis];
    });
  };
  Val buffer = flatten(e(call.input));
  return {buffer,
          {productOf(e, pixels), atPixel},
          {productOf(e, taps), atTap},
          /*alongK=*/true,
          isMadeOfVectors(buffer, {channels}),
          noOrigin,
          bounds};
}

} // namespace

Type Matrix::element() const { return getElementTypeOrSelf(buffer); }

MatrixElement Matrix::locate(const Displacement &i,
                             const Displacement &k) const {
  Emitter &e = i.offset.emitter();
  Val isStored = e.constant(e.builder.getI1Type(), 1);
  for (auto [x, y, bound] :
       llvm::zip_equal(i.coordinates, k.coordinates, bounds))
    isStored = lessUnsigned(x + y, bound) & isStored;
  return {i.offset + k.offset, isStored};
}

Val Matrix::load(MatrixElement place, Val isWanted) const {
  Emitter &e = isWanted.emitter();
  return e.choose(
      isWanted & place.isStored,
      [&] { return Vals{e.load(buffer, {place.offset})}; },
      [&] { return Vals{e.constant(element(), 0)}; })[0];
}

Type Multiplication::sumType() const {
  return a.element().isF64() ? a.element()
                             : Float32Type::get(result.getContext());
}

Multiplication readContraction(Emitter &e, linalg::GenericOp op) {
  BatchedProduct all = readProduct(e, op);
  const Product &first = all.first;
  Vals aStrides, bStrides;
  for (const BatchAxis &axis : all.axes) {
    aStrides.push_back(axis.aStride);
    bStrides.push_back(axis.bStride);
  }
  Matrix a = stridedMatrix(first.a, first.m, first.k, aStrides);
  Matrix b = stridedMatrix(first.b, first.n, first.k, bStrides);
  a.origin = [=](Val position) { return all.at(position).a.rows.offset; };
  b.origin = [=](Val position) { return all.at(position).b.rows.offset; };
  return {a, b, first.c.buffer, all.count(), first.m, first.n, first.k};
}

Multiplication readFilter(Emitter &e, const FilterCall &call) {
  Matrix windows = windowsOf(e, call);
  Val pixels = windows.outer.size, terms = windows.depth.size;
  Val channels = max(call.sizes[1], 1), filters = call.sizes[2];
  Val factor = flatten(e(call.factor)), result = flatten(e(call.output));
  // A weight has its channels before its taps.
  Vals grid = {e.index(1), channels};
  for (int64_t taps : call.sliding.kernel)
    grid[0] = grid[0] * taps;
  auto weightRow = [=](Val term) {
    Vals point = unravel(term, grid);
    return point[1] * grid[0] + point[0];
  };

  if (call.isGradient) {
    std::swap(windows.outer, windows.depth);
    windows.alongK = false;
    Matrix cotangent = stridedMatrix(
        {{factor, e.index(0), filters}, /*alongK=*/false}, filters, pixels);
    return {windows, cotangent, result, e.index(1),
            terms,   filters,   pixels, weightRow};
  }
  constexpr int64_t kWidth = rules::kPanelWidth;
  auto atFilter = [=](Val filter) {
    return Displacement{roundDown(filter, kWidth) * terms +
                        (filter & (kWidth - 1))};
  };
  auto atTerm = [=](Val term) {
    return Displacement{weightRow(term) * kWidth};
  };
  Matrix panels = {
      factor,           {roundUp(filters, kWidth), atFilter}, {terms, atTerm},
      /*alongK=*/false, isMadeOfVectors(factor, {}),          noOrigin};
  return {windows, panels, result, e.index(1), pixels, filters, terms};
}

} // namespace mlarr::device
