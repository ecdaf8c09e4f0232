#include "dialect/ir/Expr.h"
#include "lowering/graph/Passes.h"
#include "lowering/graph/Residuals.h"
#include "lowering/graph/Traversal.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace mlarr {

#define GEN_PASS_DEF_SPLITBACKWARD
#include "lowering/graph/Passes.h.inc"

namespace {

constexpr StringLiteral kRequest = "mlarr.split";

struct SplitRequest {
  size_t inputs, outputs;
  bool residuals;
};

FailureOr<SplitRequest> readRequest(func::FuncOp function) {
  auto entries = function->getAttrOfType<DictionaryAttr>(kRequest);
  auto count = [&](StringRef name) {
    auto entry = entries.getAs<IntegerAttr>(name);
    return entry ? entry.getValue().getLimitedValue() : SIZE_MAX;
  };
  if (!entries || !entries.getAs<BoolAttr>("residuals") ||
      count("inputs") > function.getNumArguments() ||
      count("outputs") > function.getNumResults())
    return function.emitError()
           << kRequest << " needs the flag `residuals`, at most "
           << function.getNumArguments() << " `inputs` and at most "
           << function.getNumResults() << " `outputs`, got "
           << function->getAttr(kRequest);
  if (!function.getBody().hasOneBlock())
    return function.emitError() << kRequest << " needs a body of one block";
  for (StringRef name : {"forward", "backward"})
    if (name != function.getName() &&
        SymbolTable::lookupSymbolIn(function->getParentOp(), name))
      return function.emitError()
             << kRequest << " needs the name @" << name << ", which is taken";
  return SplitRequest{count("inputs"), count("outputs"),
                      entries.getAs<BoolAttr>("residuals").getValue()};
}

bool hasEffects(Operation &op) {
  return !op.hasTrait<OpTrait::IsTerminator>() && !isMemoryEffectFree(&op);
}

/// The body of a function that is being put together from copies of ops.
class FunctionCopy {
public:
  FunctionCopy(func::FuncOp original, StringRef name, ValueRange arguments)
      : builder(original.getLoc(), original) {
    function = builder.create<func::FuncOp>(
        name, builder.getFunctionType(arguments.getTypes(), {}));
    builder.setInsertionPointToStart(function.addEntryBlock());
    // An output may repeat an input or another output.
    for (auto [value, argument] : llvm::zip(arguments, function.getArguments()))
      if (!copies.contains(value))
        copies.map(value, argument);
  }

  /// Copies what is missing to compute `values`.
  SmallVector<Value> compute(ValueRange values) {
    auto isCopied = [&](Value value) { return copies.contains(value); };
    for (Operation *op : ancestorsOf(values, isCopied))
      builder.clone(*op, copies);
    return llvm::map_to_vector(
        values, [&](Value value) { return copies.lookup(value); });
  }

  void copy(Operation &op) {
    compute(inputsOf(&op));
    builder.clone(op, copies);
  }

  void finish(ValueRange values) {
    SmallVector<Value> results = compute(values);
    builder.create<func::ReturnOp>(results);
    function.setType(builder.getFunctionType(function.getArgumentTypes(),
                                             values.getTypes()));
  }

  ImplicitLocOpBuilder builder;
  IRMapping copies;

private:
  func::FuncOp function;
};

class Splitter {
public:
  Splitter(func::FuncOp function, SplitRequest request)
      : function(function), body(function.front()), request(request),
        inputs(function.getArguments().take_front(request.inputs)),
        cotangents(function.getArguments().drop_front(request.inputs)) {}

  LogicalResult run() {
    simplify(function);
    undoOutputViews();
    if (failed(partition()))
      return failure();
    SmallVector<Value> residuals;
    if (request.residuals) {
      residuals = findResiduals();
      emitForward(residuals);
    }
    emitBackward(residuals);
    function.erase();
    return success();
  }

private:
  /// An output that is a view gives the viewed tensor for free. This appends
  /// the inverse views, and reads the function's results.
  void undoOutputViews() {
    Operation *end = body.getTerminator();
    size_t resultCount = end->getNumOperands();
    ImplicitLocOpBuilder builder(function.getLoc(), end);
    SmallVector<Value> pairs;
    for (Value view : end->getOperands().take_front(request.outputs)) {
      while (isa_and_present<ReshapeOp, TransposeOp>(view.getDefiningOp())) {
        Expr source(builder, view.getDefiningOp()->getOperand(0));
        // The `watch` keeps the two views from cancelling.
        Expr opaque(builder, builder.create<WatchOp>(view));
        auto transpose = view.getDefiningOp<TransposeOp>();
        Expr inverse =
            transpose ? apply<TransposeOp>(opaque, invertPermutationVector(
                                                       transpose.getAxes()))
                      : reshape(opaque, source.shape());
        pairs.append({source, withType(inverse, source.type())});
        view = source;
      }
    }
    if (!pairs.empty()) {
      // As operands of the terminator, the pairs survive and are kept current.
      end->insertOperands(resultCount, pairs);
      simplify(function);
      for (WatchOp watch : llvm::make_early_inc_range(body.getOps<WatchOp>())) {
        watch.replaceAllUsesWith(watch.getInput());
        watch.erase();
      }
    }
    ValueRange results = end->getOperands();
    outputs = results.take_front(request.outputs);
    gradients = results.take_front(resultCount).drop_front(request.outputs);
    for (size_t i = resultCount; i < results.size(); i += 2)
      recovered.insert({results[i], results[i + 1]});
  }

  /// The forward pass is what the outputs and the checks need. A check that
  /// reads a cotangent has to wait for the backward pass.
  LogicalResult partition() {
    DenseSet<Value> late(cotangents.begin(), cotangents.end());
    auto isLate = [&](Value value) { return late.contains(value); };
    SmallVector<Value> roots(outputs);
    for (Operation &op : body) {
      SmallVector<Value> used = inputsOf(&op);
      bool waits = llvm::any_of(used, isLate);
      if (waits)
        late.insert(op.result_begin(), op.result_end());
      if (!hasEffects(op))
        continue;
      (waits ? backwardEffects : forward).insert(&op);
      if (!waits)
        llvm::append_range(roots, used);
    }
    if (llvm::any_of(outputs, isLate))
      return function.emitError("an output depends on a cotangent");
    for (Operation *op : ancestorsOf(roots, [](Value) { return false; }))
      forward.insert(op);
    return success();
  }

  SmallVector<Value> backwardRoots() const {
    SmallVector<Value> roots(gradients);
    for (Operation *op : backwardEffects)
      llvm::append_range(roots, inputsOf(op));
    return roots;
  }

  DenseSet<Value> givenValues() const {
    DenseSet<Value> given(inputs.begin(), inputs.end());
    given.insert(outputs.begin(), outputs.end());
    for (auto [source, inverse] : recovered)
      given.insert(source);
    return given;
  }

  SmallVector<Value> findResiduals() const {
    SmallVector<Value> roots = backwardRoots();
    llvm::append_range(roots, llvm::make_second_range(recovered));
    return chooseResiduals(body, forward, givenValues(), roots);
  }

  void emitForward(ValueRange residuals) {
    FunctionCopy copy(function, "forward", inputs);
    for (Operation &op : body)
      if (forward.contains(&op))
        copy.copy(op);
    SmallVector<Value> results(outputs);
    llvm::append_range(results, residuals);
    copy.finish(results);
  }

  /// Forward values are recomputed just before their first use, so that they
  /// are not all alive at once.
  void emitBackward(ValueRange residuals) {
    SmallVector<Value> arguments;
    for (ValueRange group : {inputs, outputs, residuals, cotangents})
      llvm::append_range(arguments, group);
    FunctionCopy copy(function, "backward", arguments);
    for (auto [source, inverse] : recovered)
      if (!copy.copies.contains(source))
        copy.copies.map(source, copy.compute(inverse).front());

    auto live = ancestorsOf(backwardRoots(), [&](Value value) {
      return forward.contains(value.getDefiningOp());
    });
    DenseSet<Operation *> backward(live.begin(), live.end());
    for (Operation &op : body) {
      if (backwardEffects.contains(&op))
        copy.copy(op);
      else if (backward.contains(&op))
        copy.compute(op.getResults());
    }
    copy.finish(gradients);
  }

  func::FuncOp function;
  Block &body;
  SplitRequest request;
  ValueRange inputs, cotangents, outputs, gradients;
  /// Forward values, and the views of outputs that equal them.
  llvm::MapVector<Value, Value> recovered;
  DenseSet<Operation *> forward, backwardEffects;
};

struct SplitBackward : impl::SplitBackwardBase<SplitBackward> {
  void runOnOperation() override {
    for (auto function :
         llvm::to_vector(getOperation().getOps<func::FuncOp>())) {
      if (!function->hasAttr(kRequest))
        continue;
      FailureOr<SplitRequest> request = readRequest(function);
      if (failed(request) || failed(Splitter(function, *request).run()))
        return signalPassFailure();
    }
  }
};

} // namespace
} // namespace mlarr
