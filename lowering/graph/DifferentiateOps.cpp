#include "dialect/derivatives/Vjp.h"
#include "dialect/rules/Error.h"
#include "lowering/graph/Cotangents.h"
#include "lowering/graph/Passes.h"
#include "lowering/graph/Traversal.h"

using namespace mlir;

namespace mlarr {

#define GEN_PASS_DEF_DIFFERENTIATEOPS
#include "lowering/graph/Passes.h.inc"

namespace {

/// Sums a gradient over the axes along which `primal` broadcast, and gives it
/// the type of `primal`.
Expr fitTo(Expr grad, Value primal) {
  auto type = cast<RankedTensorType>(primal.getType());
  int64_t leading = grad.rank() - type.getRank();
  SmallVector<int64_t> axes = llvm::to_vector(llvm::seq(leading)), stretched;
  for (auto [axis, size] : llvm::enumerate(type.getShape())) {
    if (size == 1 && grad.type().getDimSize(leading + axis) != 1) {
      stretched.push_back(axis);
      axes.push_back(leading + axis);
    }
  }
  if (leading == 0 && !axes.empty())
    grad = sumKeeping(grad, axes);
  else if (!axes.empty())
    grad = expandDims(apply<SumOp>(grad, axes, false), stretched);
  return withType(castTo(grad, dtypeOfTensor(primal)), type);
}

/// The first variable's `watch`, if all are in one block. No op before it can
/// depend on a variable.
Operation *firstWatch(ValueRange variables) {
  Operation *first = nullptr;
  for (Value variable : variables) {
    Operation *watch = variable.getDefiningOp();
    if (!watch || (first && first->getBlock() != watch->getBlock()))
      return nullptr;
    if (!first || watch->isBeforeInBlock(first))
      first = watch;
  }
  return first;
}

/// The expansion of one `gradient`.
class ReverseSweep {
public:
  ReverseSweep(ImplicitLocOpBuilder &builder, GradientOp request)
      : builder(builder), request(request) {}

  SmallVector<Value> run() {
    std::vector<Operation *> activeOps = findActiveOps();
    for (auto [output, seed] :
         llvm::zip(request.getOutputs(), request.getCotangents()))
      if (active.contains(output))
        cotangents.add(output, withType({builder, seed}, output.getType()));
    for (Operation *op : llvm::reverse(activeOps))
      pullBack(op);

    builder.setLoc(request.getLoc());
    return llvm::map_to_vector(request.getVariables(), [&](Value variable) {
      Expr grad = cotangents.of(variable);
      return (grad ? grad : zerosLike({builder, variable})).value();
    });
  }

private:
  /// The ops between the variables and the outputs, producers first.
  std::vector<Operation *> findActiveOps() {
    active.insert(request.getVariables().begin(), request.getVariables().end());
    Operation *first = firstWatch(request.getVariables());
    auto isConstant = [&](Value value) {
      Operation *op = value.getDefiningOp();
      return !isa<RankedTensorType>(value.getType()) ||
             op->hasTrait<NonDifferentiable>() ||
             (first && op->getBlock() == first->getBlock() &&
              op->isBeforeInBlock(first));
    };

    std::vector<Operation *> ops;
    for (Operation *op : ancestorsOf(request.getOutputs(), isConstant)) {
      if (!llvm::is_contained(activeInputs(op), true))
        continue;
      ops.push_back(op);
      for (Value result : op->getResults())
        if (isa<RankedTensorType>(result.getType()))
          active.insert(result);
    }
    return ops;
  }

  SmallVector<bool> activeInputs(Operation *op) const {
    auto rule = dyn_cast<VjpOpInterface>(op);
    SmallVector<bool> flags;
    for (Value input : inputsOf(op))
      flags.push_back(active.contains(input) &&
                      (!rule || rule.passesGradientTo(flags.size())));
    return flags;
  }

  void pullBack(Operation *op) {
    Exprs incoming;
    for (Value result : op->getResults())
      incoming.push_back(cotangents.of(result));
    if (llvm::none_of(incoming, [](Expr grad) { return bool(grad); }))
      return;

    builder.setLoc(op->getLoc());
    auto rule = dyn_cast<VjpOpInterface>(op);
    if (!rule)
      throw Error(ErrorKind::NotImplemented,
                  op->getName().stripDialect().str() + " has no derivative");
    Vjp vjp{asExprs(builder, inputsOf(op)), asExprs(builder, op->getResults()),
            incoming, activeInputs(op)};
    Grads grads = rule.pullBack(vjp);
    for (auto [input, wanted, grad] : llvm::zip(vjp.inputs, vjp.wanted, grads))
      if (wanted && grad)
        cotangents.add(input, fitTo(grad, input));
  }

  ImplicitLocOpBuilder &builder;
  GradientOp request;
  DenseSet<Value> active;
  Cotangents cotangents;
};

Expansion expandGradient(ImplicitLocOpBuilder &builder, Operation *op) {
  if (auto request = dyn_cast<GradientOp>(op))
    return ReverseSweep(builder, request).run();
  return std::nullopt;
}

Expansion removeMarker(ImplicitLocOpBuilder &builder, Operation *op) {
  if (!isa<WatchOp, StopGradientOp>(op))
    return std::nullopt;
  return asValues(
      withType({builder, op->getOperand(0)}, op->getResult(0).getType()));
}

struct DifferentiateOps : impl::DifferentiateOpsBase<DifferentiateOps> {
  void runOnOperation() override {
    if (failed(expandOps(getOperation(), expandGradient)) ||
        failed(expandOps(getOperation(), removeMarker)))
      signalPassFailure();
  }
};

} // namespace
} // namespace mlarr
