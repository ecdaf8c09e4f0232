#include "dialect/ir/Filters.h"
#include "dialect/rules/Rules.h"
#include "lowering/aot/Constants.h"
#include "lowering/graph/Passes.h"

using namespace mlir;

namespace mlarr {

#define GEN_PASS_DEF_PACKCONSTANTS
#include "lowering/graph/Passes.h.inc"

namespace {

bool paysToPack(MatmulOp product, const Constants &constants) {
  RankedTensorType left = product.getLhs().getType();
  RankedTensorType right = product.getRhs().getType();
  return constants.contains(product.getRhs()) &&
         !constants.contains(product.getLhs()) && left.getRank() == 2 &&
         !left.getEncoding() && right.getRank() == 2 &&
         (right.getElementType().isF32() || right.getElementType().isF64()) &&
         right.getDimSize(1) >= rules::kPanelWidth;
}

void packConstants(func::FuncOp function) {
  auto isConstant = [&](unsigned number) {
    return bool(function.getArgAttr(number, kConstantArgument));
  };
  if (llvm::none_of(llvm::seq(function.getNumArguments()), isConstant))
    return;
  Constants constants = findConstants(function);
  SmallVector<MatmulOp> products;
  function.walk([&](MatmulOp product) {
    if (paysToPack(product, constants))
      products.push_back(product);
  });
  for (MatmulOp product : products) {
    ImplicitLocOpBuilder builder(product.getLoc(), product);
    Expr packed = packedFilter(Sliding(), {builder, product.getLhs()},
                               {builder, product.getRhs()});
    product.replaceAllUsesWith(withType(packed, product.getType()).value());
    product.erase();
  }
}

struct PackConstants : impl::PackConstantsBase<PackConstants> {
  void runOnOperation() override {
    llvm::for_each(getOperation().getOps<func::FuncOp>(), packConstants);
  }
};

} // namespace
} // namespace mlarr
