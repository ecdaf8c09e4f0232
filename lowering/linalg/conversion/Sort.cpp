// Sorts and selections compute keys, and leave the rest to lowering/sort.

#include "lowering/linalg/conversion/Loops.h"
#include "lowering/linalg/conversion/SortKeys.h"
#include "lowering/sort/Routines.h"

using namespace mlir;

namespace mlarr::conversion {
namespace {

DType wideKeyDType(DType dtype) {
  return itemSize(dtype) == 8 ? DType::Int64 : DType::Int32;
}

Val rowCount(Converter &c, const Tensor &rows) {
  return rows.count(c.e, 0, rows.rank() - 1);
}

/// The parameters of `kSortElements`, for elements in the top bits of a key.
Vals codeOf(Converter &c, DType dtype, bool descending) {
  int64_t bits = 8 * itemSize(dtype),
          keyBits = 8 * itemSize(wideKeyDType(dtype));
  int64_t magnitude = 0, nans = 0, flip = descending ? -1 : 0;
  if (auto type = dyn_cast<FloatType>(c.typeOf(dtype))) {
    magnitude = llvm::maxIntN(bits) << (keyBits - bits);
    nans = llvm::maxIntN(type.getFPMantissaWidth()) << (keyBits - bits);
  }
  if (isUnsigned(dtype))
    flip ^= llvm::minIntN(keyBits);
  return {c.e.index(magnitude), c.e.index(nans), c.e.index(flip)};
}

Tensor sortedElements(Converter &c, const Tensor &rows, bool descending) {
  auto sort = [&](const Tensor &wide) {
    Val source = c.e(flatBuffer(c, wide));
    Val result = c.e(newBuffer(c, wide.dtype, rows.sizes));
    Vals arguments = {source, result, rowCount(c, rows), rows.sizes.back()};
    arguments.append(codeOf(c, rows.dtype, descending));
    sorting::callRoutine(c.e, sorting::kSortElements, arguments);
    return asTensor(c, result, wide.dtype, rows.sizes);
  };
  int64_t bits = 8 * itemSize(rows.dtype);
  if (bits >= 32)
    return sort(rows);

  Type pattern = c.e.builder.getIntegerType(bits);
  Tensor sorted =
      sort(c.generate(DType::Int32, rows.sizes, [&](NestBuilder &nest) {
        Val stored = readBroadcast(nest, rows);
        if (rows.dtype == DType::Bool)
          stored = narrow(widen(stored, rows.dtype), rows.dtype);
        return stored.bitcast(pattern).to(c.typeOf(DType::Int32))
               << (32 - bits);
      }));
  return c.generate(rows.dtype, rows.sizes, [&](NestBuilder &nest) {
    Val top = readBroadcast(nest, sorted) >> (32 - bits);
    return top.to(pattern).bitcast(c.typeOf(rows.dtype));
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
