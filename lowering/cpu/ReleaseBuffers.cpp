// Ownership is decided statically. Upstream's deallocation pipeline decides it
// at run time, with flags and alias checks that allocate memory themselves.

#include "lowering/cpu/Buffers.h"
#include "lowering/cpu/Passes.h"

using namespace mlir;

namespace mlarr {

#define GEN_PASS_DEF_RELEASEBUFFERS
#include "lowering/cpu/Passes.h.inc"

namespace {

bool isBuffer(Value value) { return isa<MemRefType>(value.getType()); }

bool isLoop(Operation *op) { return isa<scf::ForOp, scf::WhileOp>(op); }

/// Whether the buffers among the operands of `op` change their owner.
bool takesOwnership(Operation *op) {
  return isLoop(op) || op->hasTrait<OpTrait::IsTerminator>();
}

SmallVector<Value> ownedBuffers(Block &block) {
  SmallVector<Value> owned;
  if (isLoop(block.getParentOp()))
    llvm::copy_if(block.getArguments(), std::back_inserter(owned), isBuffer);
  for (Operation &op : block)
    if (isLoop(&op) || isa<memref::AllocOp, scf::IfOp, func::CallOp>(op))
      llvm::copy_if(op.getResults(), std::back_inserter(owned), isBuffer);
  return owned;
}

/// The uses that need the memory of `buffer`, also through views.
void collectUses(Value buffer, SmallVectorImpl<OpOperand *> &uses) {
  for (OpOperand &use : buffer.getUses()) {
    Operation *user = use.getOwner();
    if (isa<ViewLikeOpInterface>(user) && use.getOperandNumber() == 0)
      collectUses(user->getResult(0), uses);
    else if (!isa<memref::DimOp>(user))
      uses.push_back(&use);
  }
}

/// Where a block is done with a buffer.
struct LifetimeEnd {
  Value buffer;
  /// Null for an argument that nothing uses.
  Operation *lastUser;
  /// The operand that takes the buffer over, if there is one.
  OpOperand *heir = nullptr;
};

LifetimeEnd findEnd(Value buffer, Block &block) {
  SmallVector<OpOperand *> uses;
  collectUses(buffer, uses);
  auto userInBlock = [&](OpOperand *use) {
    return block.findAncestorOpInBlock(*use->getOwner());
  };
  LifetimeEnd end{buffer, buffer.getDefiningOp()};
  for (Operation *user : llvm::map_range(uses, userInBlock))
    if (!end.lastUser || end.lastUser->isBeforeInBlock(user))
      end.lastUser = user;

  llvm::erase_if(uses,
                 [&](auto *use) { return userInBlock(use) != end.lastUser; });
  if (uses.empty() || uses.front()->getOwner() != end.lastUser)
    return end;
  // A loop would release its initial value while its body still reads it.
  bool readInLoop = isLoop(end.lastUser) && uses.size() > 1;
  if (isa<memref::DeallocOp>(end.lastUser) ||
      (takesOwnership(end.lastUser) && !readInLoop))
    end.heir = uses.front();
  return end;
}

void releaseBuffers(Block &block) {
  SmallVector<LifetimeEnd> ends;
  DenseSet<OpOperand *> heirs;
  for (Value buffer : ownedBuffers(block))
    heirs.insert(ends.emplace_back(findEnd(buffer, block)).heir);

  for (Operation &op : block) {
    if (!takesOwnership(&op))
      continue;
    OpBuilder builder(&op);
    Emitter e(builder, op.getLoc());
    for (OpOperand &operand : op.getOpOperands())
      if (isBuffer(operand.get()) && !heirs.contains(&operand))
        operand.set(allocateCopy(e, operand.get()));
  }

  for (const LifetimeEnd &end : ends) {
    if (end.heir)
      continue;
    OpBuilder builder = OpBuilder::atBlockBegin(&block);
    if (end.lastUser == block.getTerminator())
      builder.setInsertionPoint(end.lastUser);
    else if (end.lastUser)
      builder.setInsertionPointAfter(end.lastUser);
    builder.create<memref::DeallocOp>(end.buffer.getLoc(), end.buffer);
  }
}

struct ReleaseBuffersPass : impl::ReleaseBuffersBase<ReleaseBuffersPass> {
  void runOnOperation() override {
    getOperation().walk<WalkOrder::PreOrder>([](Operation *op) {
      if (isa<scf::ParallelOp, linalg::LinalgOp>(op))
        return WalkResult::skip();
      if (isLoop(op) || isa<scf::IfOp, func::FuncOp>(op))
        for (Region &region : op->getRegions())
          llvm::for_each(region, releaseBuffers);
      return WalkResult::advance();
    });
  }
};

} // namespace
} // namespace mlarr
