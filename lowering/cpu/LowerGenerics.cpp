#include "lowering/cpu/Assignments.h"
#include "lowering/cpu/Passes.h"
#include "lowering/cpu/generics/Schedules.h"

#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace mlarr {

#define GEN_PASS_DEF_LOWERGENERICS
#include "lowering/cpu/Passes.h.inc"

namespace {

/// A result may share the memory of an argument, which makes its copy free.
void replaceCopy(memref::CopyOp copy) {
  OpBuilder builder(copy);
  Emitter e(builder, copy.getLoc());
  Val from = e.emit<memref::ExtractAlignedPointerAsIndexOp>(copy.getSource());
  Val to = e.emit<memref::ExtractAlignedPointerAsIndexOp>(copy.getTarget());
  e.when(from != to,
         [&] { emitAssignment(e, copy.getSource(), copy.getTarget()); });
  copy.erase();
}

LogicalResult lower(linalg::GenericOp op, const Target &target) {
  if (failed(LoopNest::checkSupported(op)))
    return failure();
  OpBuilder builder(op);
  Emitter e(builder, op.getLoc());
  LoopNest nest(e, op, target);
  if (op.getNumReductionLoops())
    emitReduction(nest);
  else
    emitElementwise(nest);
  op.erase();
  return success();
}

struct LowerGenericsPass : impl::LowerGenericsBase<LowerGenericsPass> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    std::optional<Target> cpu = findTarget(target, module.getLoc());
    if (!cpu)
      return signalPassFailure();
    auto lowerAll = [&] {
      SmallVector<linalg::GenericOp> ops;
      module.walk([&](linalg::GenericOp op) { ops.push_back(op); });
      return llvm::all_of(ops, [&](linalg::GenericOp op) {
        return succeeded(lower(op, *cpu));
      });
    };
    // Reductions go first, because they absorb their fills.
    if (!lowerAll())
      return signalPassFailure();
    module.walk(replaceFill);
    module.walk(replaceCopy);
    if (!lowerAll())
      return signalPassFailure();
    // Unused sizes would otherwise be passed to tasks.
    IRRewriter rewriter(&getContext());
    (void)runRegionDCE(rewriter, module->getRegions());
    eraseUnusedBuffers(module);
  }
};

} // namespace
} // namespace mlarr
