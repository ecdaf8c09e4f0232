// Sorts and selections compute keys, and leave the rest to lowering/sort.

#include "lowering/linalg/conversion/Loops.h"
#include "lowering/linalg/conversion/SortKeys.h"
#include "lowering/sort/Routines.h"

using namespace mlir;

namespace mlarr::conversion {
namespace {

/// Keys that lose nothing, so that sorted keys give the sorted elements. Those
/// of floats are rotated to bring the negative NaNs to the top.
class ExactKeys {
public:
  ExactKeys(DType dtype, bool descending)
      : dtype(dtype), bits(8 * itemSize(dtype)), flip(descending ? -1 : 0) {
    if (isUnsigned(dtype))
      flip ^= llvm::minIntN(bits);
  }

  Val encode(Val element, Type key) const {
    Val pattern =
        element.bitcast(element.emitter().builder.getIntegerType(bits));
    if (isFloat(dtype))
      pattern = mirrorNegative(pattern) - nanCount(element.type());
    return (pattern ^ flip).to(key);
  }

  Val decode(Val key, Type element) const {
    Val pattern = key.to(key.emitter().builder.getIntegerType(bits)) ^ flip;
    if (isFloat(dtype))
      pattern = mirrorNegative(pattern + nanCount(element));
    return pattern.bitcast(element);
  }

  /// The first and last key of the zeros, and of the NaNs.
  SmallVector<std::pair<int64_t, int64_t>> ties(Type element) const {
    if (!isFloat(dtype))
      return {};
    auto between = [&](int64_t a, int64_t b) -> std::pair<int64_t, int64_t> {
      return std::minmax({a ^ flip, b ^ flip});
    };
    int64_t nans = nanCount(element), top = llvm::maxIntN(bits);
    return {between(-nans - 1, -nans), between(top - 2 * nans + 1, top)};
  }

private:
  Val mirrorNegative(Val pattern) const {
    return pattern ^ ((pattern >> (bits - 1)) & llvm::maxIntN(bits));
  }
  /// Of either sign.
  static int64_t nanCount(Type element) {
    unsigned precision = cast<FloatType>(element).getFPMantissaWidth();
    return llvm::maxIntN(precision);
  }

  DType dtype;
  int64_t bits, flip;
};

DType wideKeyDType(DType dtype) {
  return itemSize(dtype) == 8 ? DType::Int64 : DType::Int32;
}

Val rowCount(Converter &c, const Tensor &rows) {
  return rows.count(c.e, 0, rows.rank() - 1);
}

Tensor sortedElements(Converter &c, const Tensor &rows, bool descending) {
  Emitter &e = c.e;
  ExactKeys code(rows.dtype, descending);
  DType dtype = wideKeyDType(rows.dtype);
  Type element = c.typeOf(rows.dtype);
  Tensor keys = c.generate(dtype, rows.sizes, [&](NestBuilder &nest) {
    Val stored = readBroadcast(nest, rows);
    if (rows.dtype == DType::Bool)
      stored = narrow(widen(stored, rows.dtype), rows.dtype);
    return code.encode(stored, c.typeOf(dtype));
  });
  Vals arguments = {e(flatBuffer(c, keys)), e(newBuffer(c, dtype, rows.sizes)),
                    rowCount(c, rows), rows.sizes.back()};
  sorting::callRoutine(e, sorting::kSortKeys, arguments);
  for (auto [least, greatest] : code.ties(element)) {
    Vals withRange = arguments;
    withRange.append({e.index(least), e.index(greatest)});
    sorting::callRoutine(e, sorting::kRestoreTies, withRange);
  }
  Tensor sorted = asTensor(c, arguments[1], dtype, rows.sizes);
  return c.generate(rows.dtype, rows.sizes, [&](NestBuilder &nest) {
    return code.decode(readBroadcast(nest, sorted), element);
  });
}

/// The gather that applies the positions to the lines that they came from, if
/// nothing else needs them.
GatherOp gatherInOrder(ArgsortOp op) {
  auto gather =
      op->hasOneUse() ? dyn_cast<GatherOp>(*op->user_begin()) : nullptr;
  ArrayRef<int64_t> shape = cast<ShapedType>(op.getType()).getShape();
  if (!gather || gather.getInput() != op.getInput() ||
      gather.getIndices().size() != shape.size())
    return {};
  for (auto [axis, index] : llvm::enumerate(gather.getIndices())) {
    SmallVector<int64_t> lying(shape.size(), 1);
    lying[axis] = shape[axis];
    auto iota = index.getDefiningOp<IotaOp>();
    bool counts =
        cast<ShapedType>(index.getType()).getShape() == ArrayRef(lying) &&
        (shape[axis] == 1 || (iota && iota.getAxis() == axis));
    if (axis == op.getAxis() ? index != op.getResult() : !counts)
      return {};
  }
  return gather;
}

} // namespace

Tensor convert(Converter &c, ArgsortOp op) {
  Emitter &e = c.e;
  Tensor input = c[op.getInput()];
  int64_t axis = op.getAxis(), last = input.rank() - 1;
  SmallVector<int64_t> swapped = llvm::to_vector(llvm::seq(last + 1));
  std::swap(swapped[axis], swapped[last]);
  Tensor rows = c.transpose(input, swapped);

  if (GatherOp gather = gatherInOrder(op)) {
    // The first definition counts, so the gather's own nest will be dead.
    c.define(gather.getResult(),
             c.transpose(sortedElements(c, rows, op.getDescending()), swapped));
    return c.fill(DType::Int64, input.sizes, e.builder.getI64IntegerAttr(0));
  }

  Tensor keys = sortKeys(c, rows, op.getDescending());
  if (keys.dtype == DType::Int16)
    keys = c.cast(keys, DType::Int32);
  Val source = e(flatBuffer(c, keys));
  Val result = e(newBuffer(c, DType::Int64, rows.sizes));
  sorting::callRoutine(e, sorting::kSortPositions,
                       {source, result, rowCount(c, rows), rows.sizes.back()});
  return c.transpose(asTensor(c, result, DType::Int64, rows.sizes), swapped);
}

Tensor convert(Converter &c, TopKOp op) {
  Emitter &e = c.e;
  Tensor rows = c[op.getInput()];
  Vals sizes = rows.sizes;
  sizes.back() = c.sizes(op.getStaticCount(), op.getCount())[0];
  Val keys = e(flatBuffer(c, c.cast(sortKeys(c, rows, op.getDescending()),
                                    wideKeyDType(rows.dtype))));
  Val result = e(newBuffer(c, DType::Int64, sizes));
  sorting::callRoutine(
      e, sorting::kFirstPositions,
      {keys, result, rowCount(c, rows), rows.sizes.back(), sizes.back()});
  return asTensor(c, result, DType::Int64, sizes);
}

} // namespace mlarr::conversion
