#include "dialect/ir/Dialect.h"
#include "dialect/ir/Sizes.h"
#include "lowering/graph/Passes.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Dominance.h"
#include "mlir/Transforms/CSE.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using namespace mlir;

namespace mlarr {

#define GEN_PASS_DEF_SIMPLIFYOPS
#include "lowering/graph/Passes.h.inc"

namespace {

SmallVector<tensor::DimOp> sizeQueries(ValueRange tensors) {
  SmallVector<tensor::DimOp> queries;
  for (Value tensor : tensors)
    for (Operation *user : tensor.getUsers())
      if (auto dim = dyn_cast<tensor::DimOp>(user);
          dim && dim.getConstantIndex())
        queries.push_back(dim);
  return queries;
}

/// Asks a loop's operands for the sizes of its body's arguments.
void hoistArgumentSizes(LoopOp loop) {
  ImplicitLocOpBuilder builder(loop.getLoc(), loop);
  for (tensor::DimOp query : sizeQueries(loop.step().getArguments())) {
    size_t number = cast<BlockArgument>(query.getSource()).getArgNumber();
    bool isRow = number >= loop.stateCount();
    Value source = isRow ? loop.getInputs()[number - loop.stateCount()]
                         : loop.getStates()[number];
    query.replaceAllUsesWith(builder.createOrFold<tensor::DimOp>(
        source, *query.getConstantIndex() + isRow));
    query.erase();
  }
}

/// Replaces queries of the sizes of the op's results with arithmetic on the
/// sizes of its operands.
void resolveSizesOf(ReifyRankedShapedTypeOpInterface op) {
  SmallVector<tensor::DimOp> queries = sizeQueries(op->getResults());
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  ReifiedRankedShapedTypeDims shapes;
  if (queries.empty() || failed(op.reifyResultShapes(builder, shapes)))
    return;

  for (tensor::DimOp query : queries) {
    auto &shape = shapes[cast<OpResult>(query.getSource()).getResultNumber()];
    if (size_t axis = *query.getConstantIndex(); axis < shape.size()) {
      query.replaceAllUsesWith(asValue(builder, shape[axis]));
      query.erase();
    }
  }
}

/// Going backward, each op answers all queries at once and passes new ones to
/// its producers. Following each query to its end would take quadratic time.
void resolveSizes(Operation *root) {
  for (Region &region : root->getRegions()) {
    for (Block &block : region) {
      for (Operation *op = block.empty() ? nullptr : &block.back(); op;) {
        resolveSizes(op);
        if (auto loop = dyn_cast<LoopOp>(op))
          hoistArgumentSizes(loop);
        if (auto reifiable = dyn_cast<ReifyRankedShapedTypeOpInterface>(op))
          resolveSizesOf(reifiable);
        Operation *visited = std::exchange(op, op->getPrevNode());
        if (isOpTriviallyDead(visited))
          visited->erase();
      }
    }
  }
}

void removeRepeats(Operation *root) {
  IRRewriter rewriter(root->getContext());
  DominanceInfo dominance;
  eliminateCommonSubExpressions(rewriter, dominance, root);
}

void canonicalize(Operation *root) {
  MLIRContext *context = root->getContext();
  RewritePatternSet patterns(context);
  for (RegisteredOperationName name : context->getRegisteredOperations())
    if (isa<MlarrDialect>(name.getDialect()))
      name.getCanonicalizationPatterns(patterns, context);

  GreedyRewriteConfig config;
  config.useTopDownTraversal = true;
  config.enableRegionSimplification = GreedySimplifyRegionLevel::Disabled;
  // The worklist reaches the fixed point; a second round would only confirm it.
  config.maxIterations = 1;
  (void)applyPatternsAndFoldGreedily(root, std::move(patterns), config);
}

struct SimplifyOps : impl::SimplifyOpsBase<SimplifyOps> {
  void runOnOperation() override { simplify(getOperation()); }
};

} // namespace

void simplify(Operation *root) {
  resolveSizes(root);
  canonicalize(root);
  removeRepeats(root);
}

} // namespace mlarr
