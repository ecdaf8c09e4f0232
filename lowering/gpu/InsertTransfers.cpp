#include "lowering/cpu/Buffers.h"
#include "lowering/cpu/rows/RowGroup.h"
#include "lowering/gpu/Passes.h"

using namespace mlir;

namespace mlarr {

#define GEN_PASS_DEF_INSERTTRANSFERS
#include "lowering/gpu/Passes.h.inc"

namespace device {
namespace {

void upload(memref::GetGlobalOp constant) {
  SmallVector<OpOperand *> uses(llvm::make_pointer_range(constant->getUses()));
  OpBuilder builder(constant.getContext());
  builder.setInsertionPointAfter(constant);
  Emitter e(builder, constant.getLoc());
  Value copy = transferred(e, constant);
  for (OpOperand *use : uses)
    use->set(copy);
}

bool isPlainArithmetic(Operation &op) {
  auto isPlain = [](Type type) { return type.isIntOrIndex(); };
  return isa<arith::ArithDialect>(op.getDialect()) &&
         llvm::all_of(op.getOperandTypes(), isPlain) &&
         llvm::all_of(op.getResultTypes(), isPlain);
}

/// Repeats the generic that writes the scalar, if that needs only what the host
/// knows. A check of sizes then does not wait for the device.
Value computeOnHost(Emitter &e, Value buffer) {
  if (!stripDenseViews(buffer).getDefiningOp<memref::AllocOp>())
    return {};
  OpOperand *result = nullptr;
  for (OpOperand *use : accessesOf(buffer)) {
    auto nest = dyn_cast<linalg::GenericOp>(use->getOwner());
    if (nest && nest.isDpsInit(use) && !result)
      result = use;
    else if (nest ? nest.isDpsInit(use)
                  : !isa<memref::LoadOp, func::ReturnOp>(use->getOwner()))
      return {};
  }
  auto nest = result ? cast<linalg::GenericOp>(result->getOwner()) : nullptr;
  if (!nest || nest.getNumLoops() ||
      !llvm::all_of(nest.getBody()->without_terminator(), isPlainArithmetic))
    return {};
  IRMapping copies;
  for (OpOperand *input : nest.getDpsInputOperands()) {
    Value known = computeOnHost(e, input->get());
    if (!known)
      return {};
    copies.map(nest.getMatchingBlockArgument(input), known);
  }
  for (Operation &op : nest.getBody()->without_terminator())
    e.builder.clone(op, copies);
  return copies.lookupOrDefault(nest.getMatchingYieldValue(result)->get());
}

LogicalResult download(memref::LoadOp load) {
  if (!llvm::all_of(load.getIndices(),
                    [](Value index) { return matchPattern(index, m_Zero()); }))
    return load.emitError("the host reads only scalars from a GPU");
  OpBuilder builder(load);
  Emitter e(builder, load.getLoc());
  Value element = computeOnHost(e, load.getMemref());
  if (!element) {
    Value slot = allocateOnStack(e, load.getType(), 1);
    transfer(e, slot,
             denseView(e, load.getMemref(), cast<MemRefType>(slot.getType()),
                       e.index(1)));
    element = e.load(slot, {0});
  }
  load.replaceAllUsesWith(element);
  load.erase();
  return success();
}

/// Such as those that the host has just taken over.
void eraseUnreadScalars(ModuleOp module) {
  SmallVector<linalg::GenericOp> nests;
  module.walk([&](linalg::GenericOp nest) { nests.push_back(nest); });
  auto isUnread = [](Value result) { return accessesOf(result).size() == 1; };
  for (linalg::GenericOp nest : llvm::reverse(nests))
    if (!nest.getNumLoops() && llvm::all_of(nest.getDpsInits(), isUnread))
      nest.erase();
}

struct InsertTransfersPass : impl::InsertTransfersBase<InsertTransfersPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    module.walk(upload);
    SmallVector<memref::LoadOp> loads;
    module.walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (auto load = dyn_cast<memref::LoadOp>(op);
          load && !isOnHost(load.getMemref()))
        loads.push_back(load);
      return isa<gpu::LaunchOp, linalg::LinalgOp>(op) ? WalkResult::skip()
                                                      : WalkResult::advance();
    });
    for (memref::LoadOp load : loads)
      if (failed(download(load)))
        return signalPassFailure();
    eraseUnreadScalars(module);
  }
};

} // namespace
} // namespace device
} // namespace mlarr
