#include "lowering/linalg/conversion/Loops.h"

using namespace mlir;

namespace mlarr::conversion {
namespace {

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
    Val term = loadLanes(source, offset, total.lanes()).to(type);
    total = combine(total, term, dtype);
    e.store(narrow(total, dtype), result, {offset});
    return total;
  };
  auto inRegister = [&](Strip strip) {
    e.loop(0, length, 1, e.constant(type, identity), [&](Val step, Vals total) {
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
  forEachStrip(e, input.count(e, 0, axis), columns, length, [&](Strip strip) {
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
