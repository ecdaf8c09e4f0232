#include "lowering/gemm/Passes.h"
#include "lowering/gemm/Schedule.h"
#include "lowering/gemm/filters/Filters.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace mlarr {

#define GEN_PASS_DEF_LOWERCONTRACTIONS
#include "lowering/gemm/Passes.h.inc"

namespace {

/// Plain loops compute such a product as fast, and compile in a quarter of the
/// time.
bool isTiny(linalg::GenericOp product) {
  constexpr double kMaxTerms = 1024;
  double terms = 1;
  for (int64_t size : product.getStaticLoopRanges())
    terms *= size;
  return !product.hasDynamicShape() && terms <= kMaxTerms;
}

struct LowerContractions : impl::LowerContractionsBase<LowerContractions> {
  using LowerContractionsBase::LowerContractionsBase;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    std::optional<Target> target = targetNamed(targetName);
    if (!target) {
      module.emitError("unknown target '") << targetName << "'";
      return signalPassFailure();
    }

    SmallVector<linalg::GenericOp> products;
    module.walk([&](linalg::GenericOp op) {
      if (op->removeAttr("mlarr.contraction") && isFloatProduct(op) &&
          !isTiny(op))
        products.push_back(op);
    });
    SymbolTable symbols(module);
    for (linalg::GenericOp op : products) {
      eraseFill(op);
      OpBuilder builder(op);
      GemmEmitter e(builder, op.getLoc(), *target,
                    getElementTypeOrSelf(op.getOperand(0)), symbols);
      emitProducts(e, readProduct(e, op));
      op.erase();
    }

    SmallVector<FilterCallOp> filters;
    module.walk([&](FilterCallOp op) { filters.push_back(op); });
    for (FilterCallOp op : filters) {
      OpBuilder builder(op);
      GemmEmitter e(builder, op.getLoc(), *target,
                    getElementTypeOrSelf(op.getInput()), symbols);
      emitFilterCall(e, op);
      op.erase();
    }
  }
};

} // namespace
} // namespace mlarr
