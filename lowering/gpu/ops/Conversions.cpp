#include "lowering/gpu/ops/Algorithms.h"
#include "lowering/gpu/ops/Ops.h"
#include "lowering/gpu/threads/Launch.h"
#include "lowering/linalg/conversion/Loops.h"
#include "lowering/linalg/conversion/SortKeys.h"

using namespace mlir;

namespace mlarr::device {
namespace {

using namespace conversion;

/// Floats run in `f64`, as on the CPU.
template <typename Op>
Tensor runningTotals(Converter &c, Op op, Val (*combine)(Val, Val, DType),
                     Operand identity) {
  Emitter &e = c.e;
  Tensor input = c[op.getInput()];
  DType dtype = input.dtype;
  int axis = op.getAxis();
  Type type = c.typeOf(isFloat(dtype) ? DType::Float64 : dtype);
  Value source = flatBuffer(c, input);
  Value result = newBuffer(c, dtype, input.sizes);
  scanLines(e, {input.count(e, 0, axis), input.sizes[axis],
                input.count(e, axis + 1, input.rank()), op.getReverse(),
                e.constant(type, identity),
                [&](Val a, Val b) { return combine(a, b, dtype); },
                [&](Val offset) { return e.load(source, {offset}).to(type); },
                [&](Val offset, Val, Val total) {
                  e.store(narrow(total, dtype), result, {offset});
                }});
  return asTensor(c, result, dtype, input.sizes);
}

Tensor launchOp(Converter &c, CumsumOp op) {
  // Starting at +0 would lose the sign of a leading -0.
  bool hasSignedZero = isFloat(c[op.getInput()].dtype);
  return runningTotals(c, op, add, hasSignedZero ? Operand(-0.0) : Operand(0));
}

Tensor launchOp(Converter &c, CumprodOp op) {
  return runningTotals(c, op, multiply, 1);
}

/// The running count of true flags is each one's place.
Tensor launchOp(Converter &c, NonzeroOp op) {
  Emitter &e = c.e;
  Type i64 = e.builder.getI64Type();
  Tensor input = c[op.getInput()];
  Val count = c.sizes(op.getStaticCount(), op.getCount())[0], one = e.index(1);
  Value flags = flatBuffer(c, input);
  Value result =
      copyOf(c, c.fill(DType::Int64, count, e.builder.getZeroAttr(i64)));
  scanLines(e, {one, input.sizes[0], one, /*isReversed=*/false,
                e.constant(i64, 0), [](Val a, Val b) { return a + b; },
                [&](Val at) { return (e.load(flags, {at}) != 0).to(i64); },
                [&](Val at, Val isTrue, Val total) {
                  Val place = total.to(at.type()) - 1;
                  e.when((isTrue != 0) & (place < count),
                         [&] { e.store(at.to(i64), result, {place}); });
                }});
  return asTensor(c, result, DType::Int64, count);
}

/// The first `count` positions in the order of the last axis.
Tensor firstInOrder(Converter &c, const Tensor &input, bool descending,
                    Val count) {
  Emitter &e = c.e;
  Val length = input.sizes.back();
  SortedRows sorted =
      sortRows(e, flatBuffer(c, sortKeys(c, input, descending)),
               input.count(e, 0, input.rank() - 1), length, count);
  Tensor all =
      asTensor(c, sorted.positions, DType::Int64, e.dim(sorted.positions, 0));
  Vals sizes = input.sizes;
  sizes.back() = count;
  return c.generate(DType::Int64, sizes, [&](NestBuilder &nest) {
    Val offset = e.index(0);
    for (auto [loop, size] : llvm::enumerate(input.sizes))
      offset = offset * size + nest.position(loop);
    return nest.extract(all.value, offset + sorted.origin);
  });
}

Tensor launchOp(Converter &c, ArgsortOp op) {
  Tensor input = c[op.getInput()];
  auto swapped = llvm::to_vector(llvm::seq<int64_t>(input.rank()));
  std::swap(swapped[op.getAxis()], swapped.back());
  Tensor rows = c.transpose(input, swapped);
  return c.transpose(
      firstInOrder(c, rows, op.getDescending(), rows.sizes.back()), swapped);
}

Tensor launchOp(Converter &c, TopKOp op) {
  return firstInOrder(c, c[op.getInput()], op.getDescending(),
                      c.sizes(op.getStaticCount(), op.getCount())[0]);
}

Tensor launchOp(Converter &c, SearchsortedOp op) {
  Emitter &e = c.e;
  Tensor sorted = c[op.getSorted()], queries = c[op.getQueries()];
  Value elements = flatBuffer(c, sorted), wanted = flatBuffer(c, queries);
  Value result = newBuffer(c, DType::Int64, queries.sizes);
  Val length = sorted.sizes.back(), columns = queries.sizes.back();
  Val rows = queries.count(e, 0, queries.rank() - 1);
  forEachThread(e, "search", {rows, columns}, [&](ArrayRef<Val> at) {
    Val query = at[0] * columns + at[1], start = at[0] * length;
    Val bound = sortKey(e.load(wanted, {query}), queries.dtype);
    Val found = bisect(e.index(0), length, [&](Val place) {
      Val key = sortKey(e.load(elements, {start + place}), sorted.dtype);
      return op.getRight() ? key <= bound : key < bound;
    });
    e.store(found.to(e.builder.getI64Type()), result, {query});
  });
  return asTensor(c, result, DType::Int64, queries.sizes);
}

/// Sums the taps that fall on one element of a plane, in the CPU's order.
struct TapCollector {
  /// `tap` and `window` are row-major numbers over the axes before `axis`.
  Val add(size_t axis, Val tap, Val window, Val sum) const {
    Emitter &e = sum.emitter();
    if (axis == position.size())
      return sum + e.load(source, {tap * windowCount + window}).to(sum.type());
    int64_t stride = strides[axis], dilation = dilations[axis];
    Val at = position[axis], span = (taps[axis] - 1) * dilation;
    Val first = ceilDiv(max(at - span, 0), stride);
    Val last = min(at / stride, windows[axis] - 1);
    return e.loop(first, last + 1, 1, sum, [&](Val step, Vals before) {
      Val own = last + first - step, distance = at - own * stride;
      return e.choose(
          distance % dilation == 0,
          [&] {
            return Vals{add(axis + 1, tap * taps[axis] + distance / dilation,
                            window * windows[axis] + own, before[0])};
          },
          [&] { return before; });
    })[0];
  }

  Value source;
  ArrayRef<Val> position, taps, windows;
  Val windowCount;
  ArrayRef<int64_t> strides, dilations;
};

Tensor launchOp(Converter &c, OverlapAddOp op) {
  Emitter &e = c.e;
  Tensor input = c[op.getInput()];
  DType dtype = input.dtype;
  Vals plane = c.sizes(op.getStaticSizes(), op.getSizes());
  int leading = input.rank() - 2 * plane.size();
  Vals sizes(ArrayRef(input.sizes).take_front(leading));
  sizes.append(plane);
  Value source = flatBuffer(c, input), result = newBuffer(c, dtype, sizes);
  ArrayRef<Val> taps = ArrayRef(input.sizes).slice(leading, plane.size());
  ArrayRef<Val> windows = ArrayRef(input.sizes).take_back(plane.size());
  Val area = productOf(e, plane), windowCount = productOf(e, windows);

  forEachThread(
      e, "overlap_add", {input.count(e, 0, leading), area},
      [&](ArrayRef<Val> at) {
        Vals position = unravel(at[1], plane);
        TapCollector collector{source,           position,    taps,
                               windows,          windowCount, op.getStrides(),
                               op.getDilations()};
        Val zero = e.constant(
            c.typeOf(isNarrowFloat(dtype) ? DType::Float32 : dtype), 0);
        e.store(narrow(collector.add(0, at[0], e.index(0), zero), dtype),
                result, {at[0] * area + at[1]});
      });
  return asTensor(c, result, dtype, sizes);
}

} // namespace

std::optional<Tensor> convertLoopingOp(Converter &c, Operation *op) {
  return TypeSwitch<Operation *, std::optional<Tensor>>(op)
      .Case<CumsumOp, CumprodOp, NonzeroOp, ArgsortOp, TopKOp, SearchsortedOp,
            OverlapAddOp>([&](auto op) { return launchOp(c, op); })
      .Default([](Operation *) { return std::nullopt; });
}

} // namespace mlarr::device
