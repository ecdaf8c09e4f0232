#include "lowering/cpu/Passes.h"
#include "lowering/cpu/generics/Schedules.h"

#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace mlarr {

#define GEN_PASS_DEF_LOWERGENERICS
#include "lowering/cpu/Passes.h.inc"

namespace {

/// Writes `source`, a scalar or a buffer of the same shape, to `destination`.
void emitAssignment(Emitter &e, Value source, Value destination) {
  unsigned rank = cast<MemRefType>(destination.getType()).getRank();
  bool isCopy = isa<MemRefType>(source.getType());
  SmallVector<Value> inputs(isCopy, source);
  e.create<linalg::GenericOp>(
      inputs, destination,
      SmallVector<AffineMap>(1 + isCopy,
                             e.builder.getMultiDimIdentityMap(rank)),
      SmallVector<utils::IteratorType>(rank, utils::IteratorType::parallel),
      [&](OpBuilder &builder, Location loc, ValueRange elements) {
        builder.create<linalg::YieldOp>(loc, isCopy ? elements[0] : source);
      });
}

void replaceFill(linalg::FillOp fill) {
  OpBuilder builder(fill);
  Emitter e(builder, fill.getLoc());
  Type element = getElementTypeOrSelf(fill.output());
  emitAssignment(e, e(fill.value()).to(element), fill.output());
  fill.erase();
}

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

/// Such as those that only gave a loop its extent.
void eraseUnusedBuffers(ModuleOp module) {
  module.walk([](memref::DeallocOp release) {
    auto alloc = release.getMemref().getDefiningOp<memref::AllocOp>();
    if (alloc && alloc->hasOneUse()) {
      release.erase();
      alloc.erase();
    }
  });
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
