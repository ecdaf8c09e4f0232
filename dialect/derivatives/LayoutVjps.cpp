// Ops that move elements: their gradients move back.
#include "dialect/derivatives/Vjp.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;

namespace mlarr {
namespace {

Grads concatenateVjp(ConcatenateOp op, const Vjp &v) {
  Grads grads;
  Size offset = v.builder().getIndexAttr(0);
  for (Expr part : v.inputs) {
    Size size = part.size(op.getAxis());
    grads.push_back(sliceAxis(v.cotangent(), op.getAxis(), offset, size));
    offset = addSizes(v.builder(), offset, size);
  }
  return grads;
}

/// Whether each of a scatter's writes is the last one to its place. Scattering
/// the writes' own positions leaves the winner's in each place.
Expr lastWrites(ScatterOp op, Expr input, Expr gathered,
                ArrayRef<Expr> indices) {
  ImplicitLocOpBuilder &builder = input.builder();
  int64_t axis = op.getAxis(), count = indices.size();
  int64_t trailing = input.rank() - axis - count;
  Sizes inputShape = input.shape(), gatheredShape = gathered.shape();

  Expr writes = positions(
      builder, ArrayRef(gatheredShape).drop_front(axis).drop_back(trailing));
  Expr places =
      broadcastTo(writes.constant(0), ArrayRef(inputShape).slice(axis, count));
  places =
      scatter(places, writes, indices, 0, /*accumulate=*/false, op.getMode());
  Expr last = isEqual(gather(places, indices, 0, op.getMode()), writes);
  return expandDims(
      last, llvm::to_vector(llvm::seq(last.rank(), last.rank() + trailing)));
}

Grads scatterVjp(ScatterOp op, const Vjp &v) {
  ArrayRef<Expr> indices = ArrayRef(v.inputs).drop_front(2);
  Expr g = v.cotangent();
  Expr gathered = gather(g, indices, op.getAxis(), op.getMode());
  if (op.getAccumulate())
    return {g, gathered};
  if (!indices.empty())
    gathered = where(lastWrites(op, v.input(), gathered, indices), gathered, 0);
  return {scatter(g, g.constant(0), indices, op.getAxis(), /*accumulate=*/false,
                  op.getMode()),
          gathered};
}

} // namespace

void defineLayoutVjps(MLIRContext &c) {
  defVjp<BroadcastToOp>(c, [](const Vjp &v) { return Grads{v.cotangent()}; });
  defVjp<ReshapeOp>(c, [](const Vjp &v) {
    return Grads{reshape(v.cotangent(), v.input().shape())};
  });
  defVjp<TransposeOp>(c, [](TransposeOp op, const Vjp &v) {
    return Grads{apply<TransposeOp>(v.cotangent(),
                                    invertPermutationVector(op.getAxes()))};
  });
  defVjp<ConcatenateOp>(
      c, [](ConcatenateOp op, const Vjp &v) { return concatenateVjp(op, v); });

  defVjp<SliceOp>(c, [](SliceOp op, const Vjp &v) {
    return Grads{update(zerosLike(v.input()), v.cotangent(), windowOf(op))};
  });
  defVjp<UpdateOp>(c, [](UpdateOp op, const Vjp &v) {
    Expr g = v.cotangent();
    return Grads{update(g, g.constant(0), windowOf(op)),
                 slice(g, windowOf(op))};
  });

  defVjp<GatherOp>(
      c,
      [](GatherOp op, const Vjp &v) {
        // A row that is read many times sums many terms.
        Expr g = widened(v.cotangent());
        return Grads{scatter(broadcastTo(g.constant(0), v.input().shape()), g,
                             ArrayRef(v.inputs).drop_front(), op.getAxis(),
                             /*accumulate=*/true, op.getMode())};
      },
      [](GatherOp, unsigned position) { return position == 0; });
  defVjp<ScatterOp>(
      c, [](ScatterOp op, const Vjp &v) { return scatterVjp(op, v); },
      [](ScatterOp, unsigned position) { return position < 2; });
}

} // namespace mlarr
