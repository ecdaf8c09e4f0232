// Matrix products and sums.
#include "lowering/sparse/kernels/Kernels.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace mlarr::sparse {
namespace {

constexpr int64_t kSwapped[] = {1, 0};

/// In a dtype that kernels multiply and add in.
Expr asTerms(Expr x) {
  return x.dtype() == DType::Bool ? asIndex(x) : widened(x);
}

Stored asTerms(Stored x) {
  x.values = asTerms(x.values);
  return x;
}

bool listsCoordinates(const StorageType &storage, int64_t axis) {
  return !storage.splitsAxes() &&
         !storage.levels[storage.levelOf(axis)].isDense();
}

/// The tensor without its empty slices along an axis that lists coordinates,
/// and where the other slices were. Renumbering keeps the entries sorted.
std::pair<Stored, Expr> compacted(Stored x, int64_t axis) {
  Expr &coordinates = x.indices[x.partOf(x.storage.levelOf(axis), false)];
  auto [used, ranks] = rankKeys(coordinates, x.shape[axis]);
  coordinates = ranks;
  x.shape[axis] = used.size(0);
  return {x, asIndex(used)};
}

Expr denseProduct(const Stored &lhs, const Stored &rhs);

/// The left factor stores whole rows or whole columns.
Expr productOfSlices(const Stored &lhs, const Stored &rhs) {
  Expr slices = asIndex(lhs.indices[0]);
  if (lhs.storage.storesRows()) {
    Stored rows = lhs;
    rows.shape[1] = rhs.shape[1];
    rows.values = denseProduct(Stored::dense(lhs.values), rhs);
    return toDense(rows);
  }
  Expr met = rhs.storage.storesRows() ? rowsAt(rhs, slices)
                                      : gather(toDense(rhs), slices, 0);
  return matmul(swapLastAxes(lhs.values), met);
}

Expr denseProduct(const Stored &lhs, const Stored &rhs) {
  if (!lhs.storage.isSparse() && !rhs.storage.isSparse())
    return matmul(lhs.values, rhs.values);
  if (!lhs.storage.isSparse())
    return swapLastAxes(
        denseProduct(rhs.transposed(kSwapped), lhs.transposed(kSwapped)));
  if (lhs.storage.storesSlices())
    return productOfSlices(lhs, rhs);
  if (rhs.storage.storesRows() && listsCoordinates(lhs.storage, 1)) {
    auto [narrow, columns] = compacted(lhs, 1);
    return denseProduct(narrow, Stored::dense(rowsAt(rhs, columns)));
  }
  return castTo(multiplyByDense(asTerms(lhs), asTerms(toDense(rhs))),
                lhs.values.dtype());
}

Expr reduced(Operation *op, Expr x, Axes axes, bool keepdims) {
  return isa<NormOp>(op) ? apply<NormOp>(x, axes, keepdims)
                         : apply<SumOp>(x, axes, keepdims);
}

/// Keeps the axes.
Stored totalOfRows(Operation *op, const Stored &x, Axes axes) {
  Stored result = x;
  for (int64_t axis : axes)
    result.shape[axis] = x.builder().getIndexAttr(1);
  result.values = reduced(op, x.values, axes, true);
  return llvm::is_contained(axes, 0) ? Stored::dense(result.values) : result;
}

Expr totalOfEntries(Operation *op, Stored x, Axes axes) {
  DType dtype = x.values.dtype();
  if (std::ssize(axes) == x.rank())
    return reduced(op, flattened(x.values), Axes{0}, false);
  if (!isa<NormOp>(op))
    return castTo(sumAlong(asTerms(x), axes), dtype);
  // Scaled by the whole norm, no square overflows.
  Expr wide = castTo(x.values, DType::Float64);
  Expr scale = wide.constant(1);
  if (dtype == DType::Float64) {
    Expr finite = where(abs(wide) < INFINITY, wide, 0);
    scale = apply<NormOp>(flattened(finite), Axes{0}, false);
    scale = where((scale > 1e100) | ((scale > 0) & (scale < 1e-100)), scale, 1);
  }
  x.values = (wide / scale) * (wide / scale);
  return castTo(sqrt(sumAlong(x, axes)) * scale, dtype);
}

} // namespace

Stored product(const Stored &lhs, const Stored &rhs,
               const StorageType &result) {
  Sizes shape{lhs.shape[0], rhs.shape[1]};
  if (!result.isSparse())
    return {result, shape, {}, denseProduct(lhs, rhs)};
  if (lhs.storage.storesRows())
    return {lhs.storage, shape, lhs.indices,
            denseProduct(Stored::dense(lhs.values), rhs)};
  if (result.storesRows()) {
    auto [narrow, rows] = compacted(lhs, 0);
    return {StorageType::rows(2), shape, {rows}, denseProduct(narrow, rhs)};
  }
  Stored entries;
  if (lhs.storage.isCompressedMatrix() && rhs.storage.isSparse()) {
    entries = multiplyMatrices(asTerms(lhs), asTerms(rhs), result);
    entries.values = castTo(entries.values, lhs.values.dtype());
    return entries;
  }
  auto [narrow, columns] = compacted(rhs, 1);
  entries = convert(Stored::dense(denseProduct(lhs, narrow)), result);
  entries.indices[1] = castTo(gather(columns, asIndex(entries.indices[1]), 0),
                              result.coordinates);
  entries.shape = shape;
  return entries;
}

Expr sampledProduct(Expr lhs, Expr rhs, const Stored &pattern) {
  if (pattern.storage.storesRows())
    return matmul(gather(lhs, asIndex(pattern.indices[0]), 0), rhs);
  return castTo(dotRowsAt(asTerms(lhs), asTerms(swapLastAxes(rhs)), pattern),
                lhs.dtype());
}

Stored total(Operation *op, const Stored &x, const StorageType &result) {
  ImplicitLocOpBuilder &builder = x.builder();
  Axes axes = op->getAttrOfType<DenseI64ArrayAttr>("axes").asArrayRef();
  if (axes.empty())
    return x.withValues(reduced(op, x.values, axes, false));
  Stored rows = x.storage.storesRows() ? totalOfRows(op, x, axes) : Stored();
  if (result.isSparse())
    return rows;
  Sizes shape;
  for (auto [axis, size] : llvm::enumerate(x.shape)) {
    if (!llvm::is_contained(axes, int64_t(axis)))
      shape.push_back(size);
    else if (op->getAttrOfType<BoolAttr>("keepdims").getValue())
      shape.push_back(builder.getIndexAttr(1));
  }
  Expr sums = rows.values ? toDense(rows) : totalOfEntries(op, x, axes);
  return {result, shape, {}, reshape(sums, shape)};
}

} // namespace mlarr::sparse
