#include "lowering/linalg/NestBuilder.h"
#include "lowering/linalg/Passes.h"

using namespace mlir;

namespace mlarr {

#define GEN_PASS_DEF_REUSEBUFFERS
#include "lowering/linalg/Passes.h.inc"

namespace {

/// Whether `value`, or another view of its memory, is used after `point`.
bool isUsedAfter(Value value, Operation *point) {
  return llvm::any_of(value.getUsers(), [&](Operation *user) {
    if (isa<tensor::ReshapeOp, memref::CastOp, bufferization::ToMemrefOp,
            bufferization::ToTensorOp>(user))
      return isUsedAfter(user->getResult(0), point);
    return point->isBeforeInBlock(
        point->getBlock()->findAncestorOpInBlock(*user));
  });
}

void reuseSource(memref::CopyOp copy) {
  auto source = copy.getSource().getDefiningOp<bufferization::ToMemrefOp>();
  auto target = copy.getTarget().getDefiningOp<memref::AllocOp>();
  if (!source || !target || source.getType() != target.getType() ||
      !source->isBeforeInBlock(target))
    return;
  Value storage = source.getTensor();
  while (auto view = storage.getDefiningOp<tensor::ReshapeOp>())
    storage = view.getSource();
  // Arguments, constants and tensors from outside a loop belong to someone
  // else.
  if (!isa_and_present<linalg::GenericOp, bufferization::ToTensorOp>(
          storage.getDefiningOp()) ||
      storage.getParentBlock() != copy->getBlock() ||
      isUsedAfter(storage, copy))
    return;
  source.setReadOnly(false);
  copy.erase();
  target.replaceAllUsesWith(source.getResult());
  target.erase();
}

struct ReuseBuffersPass : impl::ReuseBuffersBase<ReuseBuffersPass> {
  void runOnOperation() override {
    for (auto function : getOperation().getOps<func::FuncOp>())
      for (Block *block : tensorBlocks(function))
        for (auto copy : llvm::to_vector(block->getOps<memref::CopyOp>()))
          reuseSource(copy);
  }
};

} // namespace
} // namespace mlarr
