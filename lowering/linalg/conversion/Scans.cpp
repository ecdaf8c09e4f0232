#include "lowering/linalg/conversion/Loops.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace mlarr::conversion {
namespace {

constexpr int64_t kScanLanes = 4;
/// Narrower strips of a wide matrix would use little of each page.
constexpr int64_t kWideStrip = 512, kRowsAhead = 8;

Val pickLanes(Val a, Val b, ArrayRef<int64_t> lanes) {
  return a.emitter().emit<vector::ShuffleOp>(a, b, lanes);
}

/// The running sums of four terms. Each extends an earlier one, so terms that
/// are not negative never make them fall.
Val runningSums(Val terms, Val zeros) {
  Val pairs = terms + pickLanes(terms, zeros, {4, 0, 6, 2});
  return pairs + pickLanes(pairs, zeros, {4, 5, 1, 1});
}

template <typename Op>
Tensor scan(Converter &c, Op op, Val (*combine)(Val, Val, DType),
            Operand identity) {
  Emitter &e = c.e;
  Tensor input = c[op.getInput()];
  DType dtype = input.dtype;
  int axis = op.getAxis();
  Val length = input.sizes[axis];
  Val columns = input.count(e, axis + 1, input.rank());
  Type type = c.typeOf(isFloat(dtype) ? DType::Float64 : dtype);
  Value source = flatBuffer(c, input);
  Value result = newBuffer(c, dtype, input.sizes);

  auto advance = [&](Val total, Strip strip, Val step, Val column) {
    Val along = op.getReverse() ? length - 1 - step : step;
    Val offset = (strip.row * length + along) * columns + strip.first + column;
    Val ahead = columns * (op.getReverse() ? -kRowsAhead : kRowsAhead);
    for (Value buffer : {source, result})
      if (total.lanes())
        prefetch(buffer, offset + ahead, total.lanes());
    Val term = loadLanes(source, offset, total.lanes()).to(type);
    total = combine(total, term, dtype);
    e.store(narrow(total, dtype), result, {offset});
    return total;
  };
  // Wider totals, or integers, keep the order of the terms from mattering.
  bool inVectors = std::is_same_v<Op, CumsumOp> && dtype != DType::Float64;
  auto sumVectors = [&](Strip strip, Val steps) {
    Val zeros = e.constant(vectorOf(type, kScanLanes), identity);
    auto inOrder = [&](Val v) {
      return op.getReverse() ? pickLanes(v, v, {3, 2, 1, 0}) : v;
    };
    Vals totals = e.loop(0, steps, kScanLanes, zeros, [&](Val step, Vals old) {
      Val along = op.getReverse() ? length - kScanLanes - step : step;
      Val offset = strip.row * length + along;
      Val terms = inOrder(loadLanes(source, offset, kScanLanes)).to(type);
      Val sums = runningSums(terms, zeros);
      e.store(inOrder(narrow(old[0] + sums, dtype)), result, {offset});
      return Vals{old[0] + pickLanes(sums, sums, {3, 3, 3, 3})};
    });
    return totals[0].lane(0);
  };
  auto inRegister = [&](Strip strip) {
    Val done = inVectors ? roundDown(length, kScanLanes) : e.index(0);
    Val start = done.constant() == 0 ? e.constant(type, identity)
                                     : sumVectors(strip, done);
    e.loop(done, length, 1, start, [&](Val step, Vals total) {
      return Vals{advance(total[0], strip, step, e.index(0))};
    });
  };
  // A row of totals lets the input be read in the order of memory.
  auto inScratch = [&](Strip strip) {
    Value totals = e.alloc(type, min(columns, kElementsPerTask));
    e.loop(0, strip.width, 1, [&](Val column) {
      e.store(e.constant(type, identity), totals, {column});
    });
    e.loop(0, length, 1, [&](Val step) {
      forEachVector(strip.width, type, [&](Val column, int64_t lanes) {
        Val total = loadLanes(totals, column, lanes);
        e.store(advance(total, strip, step, column), totals, {column});
      });
    });
  };
  Val leastWidth = max(min(columns / 4, kWideStrip), 1);
  forEachStrip(e, input.count(e, 0, axis), columns,
               min(length, kElementsPerTask / leastWidth), [&](Strip strip) {
                 isUnit(columns) ? inRegister(strip) : inScratch(strip);
               });
  return asTensor(c, result, dtype, input.sizes);
}

} // namespace

Tensor convert(Converter &c, CumsumOp op) {
  // Starting at +0 would lose the sign of a leading -0.
  bool hasSignedZero = isFloat(c[op.getInput()].dtype);
  return scan(c, op, add, hasSignedZero ? Operand(-0.0) : Operand(0));
}

Tensor convert(Converter &c, CumprodOp op) { return scan(c, op, multiply, 1); }

} // namespace mlarr::conversion
