#include "lowering/cpu/Assignments.h"
#include "lowering/gpu/Passes.h"
#include "lowering/gpu/nests/Nest.h"
#include "lowering/linalg/NestBuilder.h"

#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace mlarr {

#define GEN_PASS_DEF_LAUNCHNESTS
#define GEN_PASS_DEF_LAUNCHROWS
#include "lowering/gpu/Passes.h.inc"

namespace device {
namespace {

SmallVector<linalg::GenericOp> genericsOf(ModuleOp module) {
  SmallVector<linalg::GenericOp> ops;
  module.walk([&](linalg::GenericOp op) { ops.push_back(op); });
  return ops;
}

/// A result may share the memory of an argument, which makes its copy free.
void replaceCopy(memref::CopyOp copy) {
  OpBuilder builder(copy);
  Emitter e(builder, copy.getLoc());
  Val from = e.emit<memref::ExtractAlignedPointerAsIndexOp>(copy.getSource());
  Val to = e.emit<memref::ExtractAlignedPointerAsIndexOp>(copy.getTarget());
  e.when(from != to, [&] { transfer(e, copy.getTarget(), copy.getSource()); });
  copy.erase();
}

LogicalResult launchGenerics(ModuleOp module) {
  for (linalg::GenericOp op : genericsOf(module)) {
    if (failed(LoopNest::checkSupported(op)))
      return failure();
    OpBuilder builder(op);
    Emitter e(builder, op.getLoc());
    Nest nest(e, op);
    if (!op.getNumReductionLoops())
      launchElementwise(nest);
    else if (failed(launchReduction(nest)))
      return failure();
    op.erase();
  }
  return success();
}

struct LaunchRowsPass : impl::LaunchRowsBase<LaunchRowsPass> {
  void runOnOperation() override {
    SmallVector<linalg::GenericOp> ops = genericsOf(getOperation());
    // The products that are left run as ordinary reductions.
    for (linalg::GenericOp op : ops)
      op->removeAttr(kContractionAttr);
    if (llvm::none_of(ops, [](auto op) { return op.getNumReductionLoops(); }))
      return;
    DenseSet<Operation *> taken;
    for (linalg::GenericOp op : llvm::reverse(ops))
      if (!taken.contains(op))
        for (Operation *member : launchRows(op))
          taken.insert(member);
  }
};

struct LaunchNestsPass : impl::LaunchNestsBase<LaunchNestsPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    // Reductions go first, because they absorb their fills.
    if (failed(launchGenerics(module)))
      return signalPassFailure();
    module.walk(replaceFill);
    module.walk(replaceCopy);
    if (failed(launchGenerics(module)))
      return signalPassFailure();
    IRRewriter rewriter(&getContext());
    (void)runRegionDCE(rewriter, module->getRegions());
    eraseUnusedBuffers(module);
  }
};

} // namespace
} // namespace device
} // namespace mlarr
