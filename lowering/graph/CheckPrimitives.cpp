#include "dialect/ir/Dialect.h"
#include "lowering/graph/Passes.h"
#include "lowering/graph/decompositions/Decompositions.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace mlarr {

#define GEN_PASS_DEF_CHECKPRIMITIVES
#include "lowering/graph/Passes.h.inc"

namespace {

/// Comparisons of sizes give `i1`.
bool areSizes(TypeRange types) {
  return llvm::all_of(
      types, [](Type type) { return type.isIndex() || type.isInteger(1); });
}

bool isPrimitive(Operation *op) {
  if (op->getParentOfType<KernelOp>())
    return true;
  Dialect *dialect = op->getDialect();
  if (isa_and_present<arith::ArithDialect>(dialect))
    return areSizes(op->getOperandTypes()) && areSizes(op->getResultTypes());
  if (!isa_and_present<MlarrDialect>(dialect))
    return isa<ModuleOp, tensor::DimOp>(op) ||
           isa_and_present<func::FuncDialect>(dialect);
  if (auto gather = dyn_cast<GatherOp>(op))
    return hasPrimitiveIndices(gather);
  if (auto scatter = dyn_cast<ScatterOp>(op))
    return hasPrimitiveIndices(scatter);
  return !op->hasTrait<Composite>() && !op->hasAttr("storage") &&
         !isa<WatchOp, GradientOp, RaiseOp, MathCallOp, LapackCallOp,
              FilterCallOp>(op);
}

struct CheckPrimitives : impl::CheckPrimitivesBase<CheckPrimitives> {
  void runOnOperation() override {
    getOperation().walk([&](Operation *op) {
      if (isPrimitive(op))
        return;
      op->emitOpError("is not a primitive that back ends accept");
      signalPassFailure();
    });
    markAllAnalysesPreserved();
  }
};

} // namespace
} // namespace mlarr
