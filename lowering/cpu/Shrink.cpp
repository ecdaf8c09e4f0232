#include "lowering/cpu/Shrink.h"

#include "lowering/cpu/Services.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/Iterators.h"
#include "mlir/Rewrite/PatternApplicator.h"

using namespace mlir;

namespace mlarr {
namespace {

void eraseUnusedOps(func::FuncOp function) {
  function.getBody().walk<WalkOrder::PostOrder, ReverseIterator>(
      [](Operation *op) {
        if (op->getNumResults() && !op->getNumRegions() &&
            isOpTriviallyDead(op))
          op->erase();
      });
}

/// Leaves one of each, at the start.
void shareConstants(func::FuncOp function) {
  DenseMap<std::pair<Attribute, Type>, Value> constants;
  SmallVector<Operation *> kept;
  auto share = [&](auto op) {
    Value &first = constants[{op.getValue(), op.getType()}];
    if (first) {
      op.getResult().replaceAllUsesWith(first);
      return op.erase();
    }
    first = op.getResult();
    kept.push_back(op);
  };
  function.walk([&](Operation *op) {
    TypeSwitch<Operation *>(op).Case<arith::ConstantOp, LLVM::ConstantOp>(
        share);
  });
  for (Operation *op : llvm::reverse(kept))
    if (op != &function.front().front())
      op->moveBefore(&function.front().front());
}

/// Without `scf.while`: upstream's pattern for it reads an op that it has
/// replaced, which only a dialect conversion keeps alive.
SmallVector<Operation *> controlFlowIn(Operation *parent) {
  SmallVector<Operation *> found;
  for (Region &region : parent->getRegions())
    for (Operation &op : region.getOps())
      if (isa<scf::ForOp, scf::IfOp>(op))
        found.push_back(&op);
  return found;
}

struct PlainRewriter : PatternRewriter {
  explicit PlainRewriter(MLIRContext *context) : PatternRewriter(context) {}
};

/// Each op splits its block and moves what follows it. From the last to the
/// first, that takes linear time.
void lowerControlFlow(ArrayRef<Operation *> ops, PatternApplicator &patterns) {
  for (Operation *op : llvm::reverse(ops)) {
    SmallVector<Operation *> nested = controlFlowIn(op);
    PlainRewriter rewriter(op->getContext());
    if (succeeded(patterns.matchAndRewrite(op, rewriter)))
      lowerControlFlow(nested, patterns);
  }
}

} // namespace

void shrinkForConversion(func::FuncOp function,
                         const FrozenRewritePatternSet &loopPatterns) {
  eraseUnusedOps(function);
  describeBuffers(function);
  shareConstants(function);
  PatternApplicator patterns(loopPatterns);
  patterns.applyDefaultCostModel();
  lowerControlFlow(controlFlowIn(function), patterns);
}

} // namespace mlarr
