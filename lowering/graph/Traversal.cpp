#include "lowering/graph/Traversal.h"

#include "dialect/rules/Error.h"

using namespace mlir;

namespace mlarr {
namespace {

LogicalResult expandBlock(Block &block, Expander expand) {
  for (auto next = block.begin(); next != block.end();) {
    Operation *op = &*next++, *previous = op->getPrevNode();
    if (failed(expandOps(op, expand)))
      return failure();
    ImplicitLocOpBuilder builder(op->getLoc(), op);
    try {
      if (Expansion results = expand(builder, op)) {
        op->replaceAllUsesWith(*results);
        op->erase();
        next = previous ? std::next(previous->getIterator()) : block.begin();
      }
    } catch (const Error &error) {
      return emitError(builder.getLoc(), error.what());
    }
  }
  return success();
}

} // namespace

std::vector<Operation *> ancestorsOf(ValueRange roots,
                                     function_ref<bool(Value)> isGiven) {
  struct Step {
    Operation *op;
    bool inputsAreDone;
  };
  std::vector<Step> stack;
  auto push = [&](ValueRange values) {
    for (Value value : llvm::reverse(values))
      if (value.getDefiningOp() && !isGiven(value))
        stack.push_back({value.getDefiningOp(), false});
  };

  std::vector<Operation *> order;
  DenseSet<Operation *> entered;
  push(roots);
  while (!stack.empty()) {
    auto [op, inputsAreDone] = stack.back();
    stack.pop_back();
    if (inputsAreDone) {
      order.push_back(op);
    } else if (entered.insert(op).second) {
      stack.push_back({op, true});
      push(inputsOf(op));
    }
  }
  return order;
}

Expr outside(ImplicitLocOpBuilder &builder, Operation *op, Value matrix) {
  if (!op->isAncestor(matrix.getParentBlock()->getParentOp()))
    return {builder, matrix};
  auto turned = matrix.getDefiningOp<TransposeOp>();
  Expr source = turned ? outside(builder, op, turned.getInput()) : Expr();
  return source ? apply<TransposeOp>(source, turned.getAxes()) : Expr();
}

LogicalResult expandOps(Operation *root, Expander expand) {
  for (Region &region : root->getRegions())
    for (Block &block : region)
      if (failed(expandBlock(block, expand)))
        return failure();
  return success();
}

} // namespace mlarr
