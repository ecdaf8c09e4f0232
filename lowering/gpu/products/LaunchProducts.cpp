#include "lowering/gemm/Product.h"
#include "lowering/gpu/Passes.h"
#include "lowering/gpu/products/Multiplication.h"
#include "lowering/linalg/NestBuilder.h"

using namespace mlir;

namespace mlarr {

#define GEN_PASS_DEF_LAUNCHPRODUCTS
#include "lowering/gpu/Passes.h.inc"

namespace device {
namespace {

/// With fewer results than this, nearly all of a tile would be wasted.
constexpr int64_t kLeastTiledResults = 256;

void launchMultiplication(Emitter &e, const Multiplication &product) {
  Val m = product.m, n = product.n;
  if (m.constant() == 1 || n.constant() == 1)
    return launchDots(e, product);
  Val isThin = (m == 1) | (n == 1) | (m * n < kLeastTiledResults);
  e.when(
      isThin, [&] { launchDots(e, product); },
      [&] { launchTiles(e, product); });
}

struct LaunchProductsPass : impl::LaunchProductsBase<LaunchProductsPass> {
  void runOnOperation() override {
    SmallVector<linalg::GenericOp> products;
    getOperation().walk([&](linalg::GenericOp op) {
      if (op->hasAttr(kContractionAttr))
        products.push_back(op);
    });
    for (linalg::GenericOp op : products) {
      eraseFill(op);
      OpBuilder builder(op);
      Emitter e(builder, op.getLoc());
      launchMultiplication(e, readContraction(e, op));
      op.erase();
    }
  }
};

} // namespace
} // namespace device
} // namespace mlarr
