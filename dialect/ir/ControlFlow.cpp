// Constraints, sizes and canonicalization of loops and branches.
#include "dialect/ir/Expr.h"

#include "mlir/IR/PatternMatch.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace mlarr {
namespace {

/// Appends the type of one row of each tensor. Fails if one has no axis.
LogicalResult appendRowTypes(ValueRange stacked, SmallVectorImpl<Type> &rows) {
  for (Type each : stacked.getTypes()) {
    auto type = cast<RankedTensorType>(each);
    if (type.getRank() == 0)
      return failure();
    rows.push_back(type.clone(type.getShape().drop_front()));
  }
  return success();
}

LogicalResult verifyYield(Operation *op, Region &region, TypeRange expected) {
  Block &block = region.front();
  auto yield = block.empty() ? YieldOp() : dyn_cast<YieldOp>(block.back());
  if (!yield || !llvm::equal(yield.getOperandTypes(), expected))
    return op->emitOpError("needs a region that yields (") << expected << ")";
  return success();
}

} // namespace

SmallVector<Value> inputsOf(Operation *op) {
  SmallVector<Value> inputs(op->getOperands());
  if (op->getNumRegions() != 0) {
    SetVector<Value> captures;
    getUsedValuesDefinedAbove(op->getRegions(), captures);
    llvm::append_range(inputs, captures);
  }
  return inputs;
}

LogicalResult LoopOp::verify() {
  SmallVector<Type> states(getStates().getTypes());
  SmallVector<Type> recorded, taken = states, yielded = states;
  if (getTensors().size() < 2 * stateCount() ||
      !llvm::equal(getFinals().getTypes(), states) ||
      failed(appendRowTypes(getHistories(), recorded)) || recorded != states)
    return emitOpError("needs a final value and a history for each state");
  if (failed(appendRowTypes(getInputs(), taken)) ||
      failed(appendRowTypes(getStacks(), yielded)))
    return emitOpError("needs inputs and stacks that have an axis");
  if (!llvm::equal(step().getArgumentTypes(), taken))
    return emitOpError("needs a body that takes (") << taken << ")";

  size_t dynamicSizes = 0;
  for (Type row : ArrayRef(yielded).drop_front(stateCount()))
    dynamicSizes += cast<ShapedType>(row).getNumDynamicDims();
  if (getSizes().size() != dynamicSizes)
    return emitOpError("needs ")
           << dynamicSizes << " sizes, got " << getSizes().size();

  Type flag = RankedTensorType::get({}, IntegerType::get(getContext(), 1));
  if (getConditional() && (states.empty() || states.front() != flag ||
                           !getInputs().empty() || getReverse()))
    return emitOpError("is conditional, so it needs a first state of ")
           << flag << ", no inputs and no `reverse`";
  return verifyYield(*this, getBody(), yielded);
}

LogicalResult LoopOp::reifyResultShapes(OpBuilder &plain,
                                        ReifiedRankedShapedTypeDims &shapes) {
  ImplicitLocOpBuilder builder(getLoc(), plain);
  shapes.emplace_back();
  for (Expr state : asExprs(builder, getStates()))
    shapes.emplace_back().append(state.shape());

  auto addStacked = [&](Value result, ArrayRef<Size> row) {
    int64_t rows = cast<ShapedType>(result.getType()).getDimSize(0);
    Sizes shape = {ShapedType::isDynamic(rows) ? Size(getLength())
                                               : builder.getIndexAttr(rows)};
    llvm::append_range(shape, row);
    shapes.emplace_back().append(shape);
  };
  for (auto [number, history] : llvm::enumerate(getHistories()))
    addStacked(history, shapes[1 + number]);
  ValueRange sizes = getSizes();
  for (auto [stack, row] : llvm::zip_equal(getStacks(), stackRows())) {
    auto type = cast<ShapedType>(row.getType());
    size_t count = type.getNumDynamicDims();
    addStacked(stack, mixedSizes(type.getShape(), sizes.take_front(count),
                                 getContext()));
    sizes = sizes.drop_front(count);
  }
  return success();
}

/// Drops unread inputs. A gradient then keeps only the histories that it needs.
LogicalResult LoopOp::canonicalize(LoopOp op, PatternRewriter &rewriter) {
  if (llvm::none_of(op.inputArguments(), std::mem_fn(&Value::use_empty)))
    return failure();
  rewriter.modifyOpInPlace(op, [&] {
    for (size_t number = op.getInputs().size(); number-- > 0;) {
      if (!op.inputArguments()[number].use_empty())
        continue;
      op.step().eraseArgument(op.stateCount() + number);
      op.getInputsMutable().erase(number);
    }
  });
  return success();
}

LogicalResult CondOp::verify() {
  return failure(failed(verifyYield(*this, getOnTrue(), getResultTypes())) ||
                 failed(verifyYield(*this, getOnFalse(), getResultTypes())));
}

} // namespace mlarr
