#include "dialect/ir/Matrices.h"

#include "lowering/graph/decompositions/Decompositions.h"

using namespace mlir;

namespace mlarr {
namespace {

Exprs pinv(PinvOp, const Exprs &in) {
  Exprs svd = spectrumWithVectors<SvdOp>(in[0]);
  Expr s = svd[1];
  int64_t last = s.rank() - 1;
  // A sum finds the largest, which is the first, and is defined if none exists.
  Expr isFirst = isEqual(iota(s.builder(), s.size(last), 0), 0);
  Expr largest = sumKeeping(where(isFirst, s, 0), last);
  Expr kept = s > largest * asColumn(in[1]);
  Expr scaled = swapLastAxes(svd[2]) * asRow(where(kept, 1 / s, 0));
  return {matmul(scaled, swapLastAxes(svd[0])),
          apply<SumOp>(castTo(kept, DType::Int64), Axes(last), false), svd[3]};
}

/// The squares of narrower floats fit in `f64`. Its own are brought into range
/// by a power of two, which rounds nothing.
Exprs norm(NormOp op, const Exprs &in) {
  auto root = [&](Expr x) {
    return sqrt(apply<SumOp>(x * x, op.getAxes(), op.getKeepdims()));
  };
  if (in[0].dtype() != DType::Float64)
    return {root(castTo(in[0], DType::Float64))};
  Expr total = sumKeeping(abs(in[0]), op.getAxes());
  Expr isSmall = total < 0x1p-400;
  Expr scale = where(isSmall, 0x1p600, total.constant(1));
  scale = where(total > 0x1p400, 0x1p-600, scale);
  Expr scaled = root(in[0] * scale);
  return {scaled / reshape(scale, scaled.shape())};
}

} // namespace

void addMatrixDecompositions(Decompositions &table) {
  table.add(norm);
  table.add(pinv);
}

} // namespace mlarr
