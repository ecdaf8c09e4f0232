#include "lowering/gpu/products/Narrowing.h"
#include "lowering/linalg/conversion/Converter.h"

#include <cmath>

using namespace mlir;
using utils::IteratorType;

namespace mlarr::conversion {
namespace {

struct Monoid {
  Val (*combine)(Val, Val, DType);
  Operand (*identity)(DType);
};

Operand lowest(DType dtype) {
  if (isFloat(dtype))
    return -INFINITY;
  return isSigned(dtype) ? llvm::minIntN(8 * itemSize(dtype)) : 0;
}

Operand highest(DType dtype) {
  if (isFloat(dtype))
    return INFINITY;
  return isSigned(dtype) ? llvm::maxIntN(8 * itemSize(dtype)) : -1;
}

Operand zero(DType) { return 0; }
Operand one(DType) { return 1; }

constexpr Monoid kSum{add, zero}, kProduct{multiply, one};
constexpr Monoid kMax{maximum, lowest}, kMin{minimum, highest};

/// The dtype that elements are combined in. Bools become bytes of 0 or 1, which
/// `add` and `multiply` combine bitwise.
DType accumulatorDType(DType dtype) {
  if (dtype == DType::Bool)
    return DType::UInt8;
  return isNarrowFloat(dtype) ? DType::Float32 : dtype;
}

/// The loops of a reduction, and its accumulators.
class ReductionBuilder : public NestBuilder {
public:
  ReductionBuilder(Emitter &e, ArrayRef<Val> extents, ArrayRef<int64_t> axes)
      : NestBuilder(e, extents) {
    for (auto [loop, extent] : llvm::enumerate(extents)) {
      bool reduces = llvm::is_contained(axes, loop);
      iterators.push_back(reduces ? IteratorType::reduction
                                  : IteratorType::parallel);
      if (!reduces)
        resultSizes.push_back(extent);
    }
  }

  Val startAt(Type type, Operand identity) {
    return accumulator(outside([&] {
      Value value = e.constant(type, identity);
      return e.create<linalg::FillOp>(value, emptyTensor(e, resultSizes, type))
          .getResult(0);
    }));
  }

  linalg::GenericOp finishReduction(ArrayRef<Val> next) {
    return finish(next, iterators);
  }

  Vals resultSizes;

private:
  SmallVector<IteratorType> iterators;
};

Tensor finishAs(Converter &c, Value totals, ArrayRef<Val> sizes, DType dtype) {
  DType stored = dtype == DType::Bool ? dtype : accumulatorDType(dtype);
  return c.cast({totals, stored, Vals(sizes)}, dtype);
}

template <typename Op>
Tensor reduce(Converter &c, Op op, Monoid monoid) {
  Tensor input = c[op.getInput()];
  ArrayRef<int64_t> axes = op.getAxes();
  Vals sizes;
  for (auto [axis, size] : llvm::enumerate(input.sizes))
    if (!llvm::is_contained(axes, axis))
      sizes.push_back(size);
    else if (op.getKeepdims())
      sizes.push_back(c.e.index(1));
  if (llvm::all_of(axes, [&](int64_t a) { return isUnit(input.sizes[a]); }))
    return c.reshape(input, sizes);

  DType dtype = accumulatorDType(input.dtype);
  Tensor terms = c.cast(input, dtype);
  ReductionBuilder nest(c.e, input.sizes, axes);
  Val term = nest.read(terms.value, consecutiveLoops(input.rank()));
  Val total = nest.startAt(term.type(), input.dtype == DType::Bool &&
                                                monoid.identity == highest
                                            ? 1
                                            : monoid.identity(dtype));
  Value totals = nest.finishReduction(monoid.combine(total, term, input.dtype))
                     .getResult(0);
  return c.reshape(finishAs(c, totals, nest.resultSizes, input.dtype), sizes);
}

Tensor findExtreme(Converter &c, const Tensor &original, int64_t axis,
                   bool isMax) {
  DType dtype = accumulatorDType(original.dtype);
  Tensor input = c.cast(original, dtype);
  Monoid monoid = isMax ? kMax : kMin;
  ReductionBuilder nest(c.e, input.sizes, axis);
  Val element = nest.read(input.value, consecutiveLoops(input.rank()));
  Val best = nest.startAt(element.type(), monoid.identity(dtype));
  Val found = nest.startAt(c.typeOf(DType::Int64), 0);

  Val wins = isMax ? less(best, element, dtype) : less(element, best, dtype);
  if (isFloat(dtype))
    wins = wins | ((element != element) & (best == best));
  found = select(wins, nest.position(axis).to(found.type()), found);
  linalg::GenericOp op =
      nest.finishReduction({monoid.combine(best, element, dtype), found});
  op->setAttr("mlarr.arg_reduce",
              c.e.builder.getStringAttr(Twine(isUnsigned(dtype) ? "u" : "") +
                                        (isMax ? "max" : "min")));
  return {op.getResult(1), DType::Int64, nest.resultSizes};
}

} // namespace

Tensor convert(Converter &c, SumOp op) { return reduce(c, op, kSum); }
Tensor convert(Converter &c, ProdOp op) { return reduce(c, op, kProduct); }
Tensor convert(Converter &c, MaxOp op) { return reduce(c, op, kMax); }
Tensor convert(Converter &c, MinOp op) { return reduce(c, op, kMin); }

Tensor convert(Converter &c, ArgmaxOp op) {
  return findExtreme(c, c[op.getInput()], op.getAxis(), /*isMax=*/true);
}

Tensor convert(Converter &c, ArgminOp op) {
  return findExtreme(c, c[op.getInput()], op.getAxis(), /*isMax=*/false);
}

Tensor convert(Converter &c, MatmulOp op) {
  DType dtype = c[op.getLhs()].dtype;
  DType wide = accumulatorDType(dtype);
  auto narrow = device::tensorCoreDType(c, op.getLhs(), op.getRhs());
  Tensor lhs = c.cast(c[op.getLhs()], narrow.value_or(wide));
  Tensor rhs = c.cast(c[op.getRhs()], narrow.value_or(wide));
  auto product = [&](Val a, Val b) {
    Val first = a.to(c.typeOf(wide));
    return multiply(first, b.to(first.type()), dtype);
  };
  Vals sizes(lhs.sizes.begin(), lhs.sizes.end() - 2);
  broadcastInto(sizes, ArrayRef(rhs.sizes).drop_back(2));
  int m = sizes.size(), n = m + 1, k = m + 2;
  sizes.append({lhs.sizes.end()[-2], rhs.sizes.back()});
  Val depth =
      lhs.sizes.back().constant() ? lhs.sizes.back() : rhs.sizes.end()[-2];

  // An outer product sums nothing, so it can fuse.
  if (isUnit(depth)) {
    lhs.sizes.back() = rhs.sizes.end()[-2] = depth;
    Tensor products = c.generate(wide, sizes, [&](NestBuilder &nest) {
      Val a = readBroadcast(nest, lhs), b = readBroadcast(nest, rhs);
      return product(a, b);
    });
    return finishAs(c, products.value, sizes, dtype);
  }

  sizes.push_back(depth);
  ReductionBuilder nest(c.e, sizes, k);
  auto read = [&](const Tensor &matrix, int rows, int columns) {
    LoopList loops = broadcastLoops(ArrayRef(matrix.sizes).drop_back(2), m);
    loops.append({rows, columns});
    return nest.read(matrix.value, loops);
  };
  Val a = read(lhs, m, k), b = read(rhs, k, n);
  // A GPU keeps the sums in registers, and rounds them as it stores them.
  Val total = nest.startAt(c.typeOf(narrow ? dtype : wide), 0);
  Val term = product(a, b);
  linalg::GenericOp sums = nest.finishReduction(
      add(total.to(term.type()), term, dtype).to(total.type()));
  if (isFloat(dtype))
    sums->setAttr(kContractionAttr, c.e.builder.getUnitAttr());
  if (narrow)
    return {sums.getResult(0), dtype, nest.resultSizes};
  return finishAs(c, sums.getResult(0), nest.resultSizes, dtype);
}

} // namespace mlarr::conversion
