// A step's products are too thin to be fast. Those that no state passes through
// leave the loop, and become one product over all steps.

#include "dialect/ir/Expr.h"
#include "lowering/graph/Passes.h"
#include "lowering/graph/Traversal.h"

using namespace mlir;

namespace mlarr {

#define GEN_PASS_DEF_BATCHPRODUCTS
#include "lowering/graph/Passes.h.inc"

namespace {

/// How much wider than an input's rows those of a new input or stack may be.
constexpr int64_t kMaxWidening = 8;

/// The input that `row` is a row of, or null.
Value inputBehind(LoopOp loop, Value row) {
  auto found = llvm::find(loop.inputArguments(), row);
  return found == loop.inputArguments().end()
             ? Value()
             : loop.getInputs()[found - loop.inputArguments().begin()];
}

/// The input that `value` is a row of, or the state that it is, or null.
Value operandBehind(LoopOp loop, Value value) {
  auto found = llvm::find(loop.stateArguments(), value);
  return found == loop.stateArguments().end()
             ? inputBehind(loop, value)
             : loop.getStates()[found - loop.stateArguments().begin()];
}

bool isMatrixProduct(MatmulOp product) {
  auto isMatrix = [](Type type) {
    auto tensor = cast<RankedTensorType>(type);
    return tensor.getRank() == 2 && !tensor.getEncoding();
  };
  return llvm::all_of(product->getOperandTypes(), isMatrix);
}

bool widensLittle(int64_t from, int64_t to) {
  return ShapedType::isDynamic(from) || ShapedType::isDynamic(to) ||
         to <= kMaxWidening * from;
}

/// (steps, rows, columns) as one matrix.
Expr allRows(Expr stack) {
  return reshape(stack,
                 {multiplySizes(stack.builder(), stack.size(0), stack.size(1)),
                  stack.size(2)});
}

Type stackTypeOf(LoopOp loop, Value row) {
  auto type = cast<RankedTensorType>(row.getType());
  int64_t steps = cast<ShapedType>(loop.getInputs()[0].getType()).getDimSize(0);
  return type.clone({steps, type.getDimSize(0), type.getDimSize(1)});
}

/// `row @ matrix` becomes a row of a new input.
void computeBefore(LoopOp loop, MatmulOp product) {
  Value input = inputBehind(loop, product.getLhs());
  ArrayRef<int64_t> shape = product.getRhs().getType().getShape();
  if (!input || !widensLittle(shape[0], shape[1]))
    return;
  ImplicitLocOpBuilder builder(product.getLoc(), loop);
  Expr stack(builder, input), matrix = outside(builder, loop, product.getRhs());
  if (!matrix)
    return;
  Expr rows = reshape(matmul(allRows(stack), matrix),
                      {stack.size(0), stack.size(1), matrix.size(1)});
  loop.getInputsMutable().append(
      withType(rows, stackTypeOf(loop, product)).value());
  product.replaceAllUsesWith(
      loop.step().addArgument(product.getType(), product.getLoc()));
  product.erase();
}

/// A state that only sums `left.T @ right` over the steps.
struct ProductSum {
  size_t state;
  AddOp sum;
  Value left, right;
};

std::optional<ProductSum> findProductSum(LoopOp loop, size_t state) {
  Value argument = loop.stateArguments()[state];
  auto sum = loop.nextStates()[state].getDefiningOp<AddOp>();
  if (!sum || !sum->hasOneUse() || !argument.hasOneUse() ||
      *argument.user_begin() != sum || !loop.getHistories()[state].use_empty())
    return std::nullopt;
  Value term = sum->getOperand(sum->getOperand(0) == argument);
  auto product = term.getDefiningOp<MatmulOp>();
  auto turned =
      product ? product.getLhs().getDefiningOp<TransposeOp>() : nullptr;
  if (!turned || !isMatrixProduct(product) || term.getType() != sum.getType())
    return std::nullopt;

  ProductSum found = {state, sum, turned.getInput(), product.getRhs()};
  auto widthOf = [](Value matrix) {
    return cast<ShapedType>(matrix.getType()).getDimSize(1);
  };
  auto bounds = [&](Value factor, Value other) {
    return operandBehind(loop, factor) &&
           llvm::is_contained(loop.inputArguments().getTypes(),
                              factor.getType()) &&
           widensLittle(widthOf(factor), widthOf(other));
  };
  if (bounds(found.left, found.right) || bounds(found.right, found.left))
    return found;
  return std::nullopt;
}

/// Returns the loop without that state, which stacks the two factors instead.
LoopOp sumAfter(LoopOp loop, const ProductSum &found) {
  ImplicitLocOpBuilder builder(found.sum->getLoc(), loop);
  Expr initial(builder, loop.getStates()[found.state]);
  Operation *yield = loop.step().getTerminator();
  SmallVector<Type> types(loop->getResultTypes());
  SmallVector<Value> states(loop.getStates()), sizes(loop.getSizes());
  size_t count = states.size();

  // Where each factor's rows will be: in an input, or in a stack by its number.
  SmallVector<std::pair<Value, size_t>> places;
  Value left = operandBehind(loop, found.left);
  Expr given(builder, left ? left : operandBehind(loop, found.right));
  for (auto [axis, factor] :
       llvm::enumerate(SmallVector{found.left, found.right})) {
    Value input = inputBehind(loop, factor);
    ValueRange rows = loop.stackRows();
    places.push_back({input, llvm::find(rows, factor) - rows.begin()});
    if (input || places.back().second < rows.size())
      continue;
    yield->insertOperands(yield->getNumOperands(), factor);
    types.push_back(stackTypeOf(loop, factor));
    Sizes row = {given.size(given.rank() - 2), initial.size(axis)};
    for (auto [size, known] :
         llvm::zip(row, cast<ShapedType>(factor.getType()).getShape()))
      if (ShapedType::isDynamic(known))
        sizes.push_back(asValue(builder, size));
  }

  states.erase(states.begin() + found.state);
  types.erase(types.begin() + 1 + count + found.state);
  types.erase(types.begin() + 1 + found.state);
  auto shorter =
      builder.create<LoopOp>(types, loop.getLength(), states, loop.getInputs(),
                             sizes, loop.getReverse(), /*conditional=*/false);
  shorter.getBody().takeBody(loop.getBody());
  yield->eraseOperand(found.state);
  found.sum->erase();
  shorter.step().eraseArgument(found.state);

  Exprs factors;
  for (auto [input, stack] : places)
    factors.push_back(
        allRows({builder, input ? input : shorter.getStacks()[stack]}));
  Expr total = initial + matmul(swapLastAxes(factors[0]), factors[1]);
  SmallVector<Value> results(shorter->getResults());
  results.insert(results.begin() + 1 + found.state,
                 withType(total, initial.type()));
  results.insert(results.begin() + 1 + count + found.state, Value());
  for (auto [old, result] : llvm::zip_first(loop->getResults(), results))
    if (result)
      old.replaceAllUsesWith(result);
  loop.erase();
  return shorter;
}

void batchProducts(LoopOp loop) {
  for (size_t state = loop.stateCount(); state-- > 0;)
    if (std::optional<ProductSum> found = findProductSum(loop, state))
      loop = sumAfter(loop, *found);
  for (MatmulOp product : llvm::to_vector(loop.step().getOps<MatmulOp>()))
    if (isMatrixProduct(product) && !product->use_empty())
      computeBefore(loop, product);
}

struct BatchProducts : impl::BatchProductsBase<BatchProducts> {
  void runOnOperation() override {
    SmallVector<LoopOp> loops;
    getOperation().walk([&](LoopOp loop) {
      if (!loop.getInputs().empty())
        loops.push_back(loop);
    });
    llvm::for_each(loops, batchProducts);
    if (!loops.empty())
      simplify(getOperation());
  }
};

} // namespace
} // namespace mlarr
