// A draw keeps its quantile while the parameters of its distribution move.
#include "dialect/derivatives/Vjp.h"

using namespace mlir;

namespace mlarr {

void defineRandomVjps(MLIRContext &c) {
  auto isParameter = [](Operation *, unsigned position) {
    return position != 0;
  };
  defVjp<RandomBetweenOp>(
      c,
      [](RandomBetweenOp op, const Vjp &v) {
        Expr g = widened(v.cotangent());
        Expr share = apply<RandomUniformOp>(v.input(0), op.getShape(),
                                            op.getStaticShape(),
                                            g.type().getElementType());
        return Grads{Expr(), g * (1 - share), g * share};
      },
      isParameter);
  defVjp<RandomLogGammaOp>(
      c,
      [](const Vjp &v) {
        auto wide = [](Expr x) { return castTo(x, DType::Float64); };
        Expr slope = apply<LogGammaSlopeOp>(wide(v.input(1)), wide(v.result()));
        return Grads{Expr(), wide(v.cotangent()) * slope};
      },
      isParameter);
}

} // namespace mlarr
