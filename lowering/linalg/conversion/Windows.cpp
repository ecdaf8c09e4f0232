// Sliding windows, and their adjoint.

#include "lowering/linalg/conversion/Loops.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;

namespace mlarr::conversion {
namespace {

/// Adds the windows of one plane, which is all that follows the leading axes,
/// to that plane of the result.
struct PlaneAdder {
  /// Loops over `axis` of the taps and windows, and those after it. `from` is
  /// the position among the axes before it, and `to` an offset in the result.
  void add(size_t axis, Val from, Val to) const {
    Emitter &e = from.emitter();
    Val start = from * extents[axis], step = steps[axis];
    if (axis + 1 < extents.size())
      return e.loop(0, extents[axis], 1,
                    [&](Val i) { add(axis + 1, start + i, to + i * step); });

    auto addLanes = [&](Val i, int64_t lanes) {
      Val place = to + i * step, sum = loadLanes(result, place, lanes);
      e.store(sum + loadLanes(source, start + i, lanes), result, {place});
    };
    if (isUnit(step))
      forEachVector(extents[axis], type, addLanes);
    else
      e.loop(0, extents[axis], 1, [&](Val i) { addLanes(i, 0); });
  }

  Value source, result;
  Type type;
  /// For each axis of taps and of windows, and its step through the result.
  Vals extents, steps;
};

/// The most windows that cover one place of an axis.
int64_t overlapOf(OverlapAddOp op, size_t axis) {
  return llvm::divideCeil(op.getKernel()[axis], op.getStrides()[axis]);
}

/// Whether each place can quickly gather its few terms, in vectors along a last
/// axis that the windows leave alone.
bool suitsGathering(OverlapAddOp op) {
  constexpr int64_t kMaxTerms = 9;
  int64_t terms = 1;
  for (auto [axis, stride] : llvm::enumerate(op.getStrides())) {
    terms *= overlapOf(op, axis);
    if (terms > kMaxTerms || (stride != 1 && op.getDilations()[axis] != 1))
      return false;
  }
  return op.getKernel().back() == 1 && op.getStrides().back() == 1;
}

/// Sums the taps that fall on each place. This is a nest, so it fuses.
Tensor gatherOverlaps(Converter &c, OverlapAddOp op, const Tensor &taps,
                      ArrayRef<Val> sizes) {
  int rank = op.getKernel().size(), leading = sizes.size() - rank;
  SmallVector<int64_t> overlaps;
  for (int axis = 0; axis < rank; ++axis)
    overlaps.push_back(overlapOf(op, axis));
  return c.generate(taps.dtype, sizes, [&](NestBuilder &nest) {
    Val total;
    for (int64_t number = 0; number < computeProduct(overlaps); ++number) {
      SmallVector<int64_t> steps =
          delinearize(number, computeStrides(overlaps));
      Vals position(taps.rank());
      for (int loop = 0; loop < leading; ++loop)
        position[loop] = nest.position(loop);
      Val exists = c.e.constant(c.e.builder.getI1Type(), 1);
      auto place = [&](int axis, Val wanted, bool isInside) {
        position[axis] =
            isInside ? wanted : clampIndex(wanted, taps.sizes[axis]);
        if (!isInside)
          exists = lessUnsigned(wanted, taps.sizes[axis]) & exists;
      };
      for (int axis = 0; axis < rank; ++axis) {
        int64_t stride = op.getStrides()[axis], step = steps[axis];
        int64_t length = op.getKernel()[axis];
        Val at = nest.position(leading + axis);
        place(leading + axis, at % stride + step * stride,
              (step + 1) * stride <= length);
        place(leading + rank + axis,
              at / stride - step * op.getDilations()[axis],
              length == 1 && stride == 1);
      }
      Val term = select(exists, nest.extract(taps.value, position), 0);
      total = total.value() ? total + term : term;
    }
    return total;
  });
}

} // namespace

Tensor convert(Converter &c, WindowsOp op) {
  Tensor input = c[op.getInput()];
  ArrayRef<int64_t> kernel = op.getKernel(), strides = op.getStrides(),
                    dilations = op.getDilations();
  int rank = kernel.size(), leading = input.rank() - rank;
  Vals sizes(ArrayRef(input.sizes).take_front(leading));
  sizes.append(c.sizes(kernel, {}));
  for (int axis = 0; axis < rank; ++axis) {
    int64_t span = (kernel[axis] - 1) * dilations[axis] + 1;
    sizes.push_back((input.sizes[leading + axis] - span) / strides[axis] + 1);
  }
  // Windows of one tap that skip nothing are the input.
  auto isOne = [](int64_t number) { return number == 1; };
  if (llvm::all_of(kernel, isOne) && llvm::all_of(strides, isOne))
    return c.reshape(input, sizes);

  return c.generate(input.dtype, sizes, [&](NestBuilder &nest) {
    Vals position;
    for (int loop = 0; loop < input.rank(); ++loop)
      position.push_back(nest.position(loop));
    // With the window last, a reduction over the taps runs along the windows.
    for (int axis = 0; axis < rank; ++axis) {
      Val tap = position[leading + axis] * dilations[axis];
      position[leading + axis] =
          tap + nest.position(input.rank() + axis) * strides[axis];
    }
    return nest.extract(input.value, position);
  });
}

/// A task owns whole planes of the result, so no two add to one element.
Tensor convert(Converter &c, OverlapAddOp op) {
  Emitter &e = c.e;
  DType dtype = c[op.getInput()].dtype;
  Tensor input =
      c.cast(c[op.getInput()], isNarrowFloat(dtype) ? DType::Float32 : dtype);
  Vals plane = c.sizes(op.getStaticSizes(), op.getSizes());
  int leading = input.rank() - 2 * plane.size();
  Vals sizes(ArrayRef(input.sizes).take_front(leading));
  sizes.append(plane);
  if (suitsGathering(op))
    return c.cast(gatherOverlaps(c, op, input, sizes), dtype);

  PlaneAdder adder{flatBuffer(c, input), newBuffer(c, input.dtype, sizes),
                   c.typeOf(input.dtype),
                   Vals(ArrayRef(input.sizes).drop_front(leading)), Vals()};
  for (ArrayRef<int64_t> factors : {op.getDilations(), op.getStrides()})
    for (auto [stride, factor] : llvm::zip(denseStrides(e, plane), factors))
      adder.steps.push_back(stride * factor);

  Val area = productOf(e, plane), work = area + productOf(e, adder.extents);
  forEachStrip(e, input.count(e, 0, leading), e.index(1), work, [&](Strip at) {
    Val start = at.row * area;
    forEachVector(area, adder.type, [&](Val i, int64_t lanes) {
      e.store(e.constant(vectorOf(adder.type, lanes), 0), adder.result,
              {start + i});
    });
    adder.add(0, at.row, start);
  });
  return c.cast(asTensor(c, adder.result, input.dtype, sizes), dtype);
}

} // namespace mlarr::conversion
