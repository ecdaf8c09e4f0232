// The gradient of a branch is a branch, and that of a loop is a loop in the
// other direction. Each repeats its region and asks for that copy's `gradient`.
#include "dialect/derivatives/Vjp.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace mlarr {
namespace {

/// Removes the checks from a copy of ops that have already passed them.
void dropChecks(Operation *copy) {
  copy->walk([](CheckOp check) { check.erase(); });
}

/// Repeats a block at the insertion point, and differentiates it.
class Replay {
public:
  explicit Replay(ImplicitLocOpBuilder &builder) : builder(builder) {}

  /// In the copy, `value` takes the place of `original`.
  void bind(Value original, Value value) { copies.map(original, value); }
  /// Asks for the gradient of an argument or a capture of the block.
  void want(Value original) {
    variables.push_back(
        builder.create<WatchOp>(copies.lookupOrDefault(original)));
    bind(original, variables.back());
  }
  void seed(Value original, Value cotangent) {
    outputs.push_back(original);
    cotangents.push_back(cotangent);
  }

  /// Ends the current block by yielding the wanted gradients.
  void finish(Block &block) {
    for (Operation &op : block.without_terminator())
      dropChecks(builder.clone(op, copies));
    for (Value &output : outputs)
      output = copies.lookupOrDefault(output);
    auto gradient = builder.create<GradientOp>(TypeRange(ValueRange(variables)),
                                               outputs, cotangents, variables);
    builder.create<YieldOp>(gradient.getResults());
  }

private:
  ImplicitLocOpBuilder &builder;
  IRMapping copies;
  SmallVector<Value> variables, outputs, cotangents;
};

Grads condVjp(CondOp op, const Vjp &v) {
  ImplicitLocOpBuilder &builder = v.builder();
  SmallVector<Value> variables;
  for (auto [input, wanted] : llvm::zip_equal(v.inputs, v.wanted))
    if (wanted)
      variables.push_back(input);
  auto backward = builder.create<CondOp>(TypeRange(ValueRange(variables)),
                                         op.getCondition());
  OpBuilder::InsertionGuard guard(builder);
  for (auto [branch, region] :
       llvm::zip_equal(op->getRegions(), backward->getRegions())) {
    builder.createBlock(&region);
    Replay replay(builder);
    for (Value variable : variables)
      replay.want(variable);
    for (auto [output, cotangent] :
         llvm::zip_equal(branch.front().back().getOperands(), v.cotangents))
      if (cotangent)
        replay.seed(output, cotangent);
    replay.finish(branch.front());
  }

  Grads grads;
  unsigned next = 0;
  for (bool wanted : v.wanted)
    grads.push_back(wanted ? Expr(builder, backward.getResult(next++))
                           : Expr());
  return grads;
}

/// The paths that gradients can take through a loop's steps.
class Dependences {
public:
  explicit Dependences(LoopOp loop) {
    for (Operation &op : loop.step().without_terminator()) {
      if (op.hasTrait<NonDifferentiable>())
        continue;
      auto rule = dyn_cast<VjpOpInterface>(op);
      SmallVector<Value> inputs = inputsOf(&op);
      for (auto [position, input] : llvm::enumerate(inputs))
        if (!rule || rule.passesGradientTo(position))
          for (Value result : op.getResults())
            connect(input, result);
    }
    for (auto [next, state] :
         llvm::zip_equal(loop.nextStates(), loop.stateArguments()))
      connect(next, state);
  }

  DenseSet<Value> downstreamOf(ValueRange seeds) const {
    return reach(seeds, readers);
  }
  DenseSet<Value> upstreamOf(ValueRange seeds) const {
    return reach(seeds, sources);
  }

private:
  using Edges = DenseMap<Value, SmallVector<Value, 2>>;

  void connect(Value from, Value to) {
    if (!isa<RankedTensorType>(from.getType()))
      return;
    readers[from].push_back(to);
    sources[to].push_back(from);
  }

  static DenseSet<Value> reach(ValueRange seeds, const Edges &edges) {
    DenseSet<Value> reached;
    for (SmallVector<Value> pending(seeds); !pending.empty();)
      if (Value value = pending.pop_back_val(); reached.insert(value).second)
        pending.append(edges.lookup(value));
    return reached;
  }

  Edges readers, sources;
};

Type stackedType(Value row) {
  auto type = cast<RankedTensorType>(row.getType());
  SmallVector<int64_t> shape = {ShapedType::kDynamic};
  llvm::append_range(shape, type.getShape());
  return type.clone(shape);
}

/// A conditional loop cannot know how much history to keep. This runs its steps
/// again, now that their number is known.
LoopOp withKnownLength(ImplicitLocOpBuilder &builder, LoopOp loop) {
  Value steps = builder.create<ToSizeOp>(loop.getSteps());
  auto copy = cast<LoopOp>(builder.clone(*loop));
  dropChecks(copy);
  copy.setConditional(false);
  copy.getLengthMutable().assign(steps);
  for (auto [history, state] :
       llvm::zip_equal(copy.getHistories(), copy.getStates()))
    history.setType(stackedType(state));
  for (auto [stack, row] : llvm::zip_equal(copy.getStacks(), copy.stackRows()))
    stack.setType(stackedType(row));
  return copy;
}

/// The loop that carries the cotangents of the states back, sums the gradients
/// of the captures, and stacks those of the inputs' rows.
class ReverseLoop {
public:
  ReverseLoop(LoopOp op, const Vjp &v)
      : v(v), builder(v.builder()), isCutShort(op.getConditional()),
        forward(isCutShort ? withKnownLength(builder, op) : op) {}

  Grads build() {
    chooseGradients();
    if (carried.empty() && stacked.empty())
      return {};
    LoopOp backward = createLoop();
    OpBuilder::InsertionGuard guard(builder);
    emitStep(backward);

    Grads grads(v.inputs.size());
    for (auto [state, grad] : llvm::zip_equal(carried, backward.getFinals()))
      grads[state.position] = {builder, grad};
    for (auto [position, grad] : llvm::zip_equal(stacked, backward.getStacks()))
      grads[position] = {builder, grad};
    return grads;
  }

private:
  /// A gradient that is a state of the reverse loop.
  struct Carried {
    unsigned position;
    /// What it is the cotangent of when a step starts: the forward step's next
    /// state, or for a running sum the capture itself.
    Value seeded;
    Value initial;
  };
  /// A cotangent that arrives row by row.
  struct Streamed {
    Value seeded, rows;
  };

  Expr cotangentOf(Value result) const {
    return v.cotangents[cast<OpResult>(result).getResultNumber()];
  }

  /// What the body calls the input at `position`. The length comes first.
  Value inBody(unsigned position) {
    Block &step = forward.step();
    return position <= step.getNumArguments() ? step.getArgument(position - 1)
                                              : v.inputs[position].value();
  }

  void stream(ValueRange results, ValueRange rows) {
    for (auto [result, row] : llvm::zip_equal(results, rows))
      if (Expr cotangent = cotangentOf(result))
        streamed.push_back(
            {row, isCutShort ? sliceAxis(cotangent, 0, builder.getIndexAttr(0),
                                         forward.getLength())
                             : cotangent});
  }

  /// Leaves out what no variable reaches, and what reaches no cotangent: zeros
  /// in their place would cost time, and could turn an infinity into NaN.
  void chooseGradients() {
    stream(forward.getHistories(), forward.stateArguments());
    stream(forward.getStacks(), forward.stackRows());
    SmallVector<Value> variables, outputs;
    for (auto [position, wanted] : llvm::enumerate(v.wanted))
      if (wanted)
        variables.push_back(inBody(position));
    for (const Streamed &each : streamed)
      outputs.push_back(each.seeded);
    for (auto [last, state] :
         llvm::zip_equal(forward.getFinals(), forward.stateArguments()))
      if (cotangentOf(last))
        outputs.push_back(state);

    Dependences paths(forward);
    DenseSet<Value> varied = paths.downstreamOf(variables);
    DenseSet<Value> useful = paths.upstreamOf(outputs);
    for (unsigned position = 1; position < v.inputs.size(); ++position) {
      Value value = inBody(position);
      if (!varied.contains(value) || !useful.contains(value))
        continue;
      Expr input = v.inputs[position];
      if (position <= forward.stateCount()) {
        Expr last = cotangentOf(forward.getFinals()[position - 1]);
        carried.push_back({position, forward.nextStates()[position - 1],
                           last ? last : zerosLike(input)});
      } else if (value == input.value()) {
        carried.push_back({position, value, zerosLike(input)});
      } else {
        stacked.push_back(position);
      }
    }
  }

  LoopOp createLoop() {
    SmallVector<Value> states, sizes, inputs(forward.getHistories());
    for (const Carried &state : carried)
      states.push_back(state.initial);
    llvm::append_range(inputs, forward.getInputs());
    for (const Streamed &each : streamed)
      inputs.push_back(each.rows);

    SmallVector<Type> types = {forward.getSteps().getType()};
    llvm::append_range(types, ValueRange(states).getTypes());
    llvm::append_range(types, llvm::map_range(states, stackedType));
    for (unsigned position : stacked) {
      Expr input = v.inputs[position];
      types.push_back(input.type());
      sizes.append(
          splitSizes(ArrayRef<Size>(input.shape()).drop_front()).second);
    }
    return builder.create<LoopOp>(types, forward.getLength(), states, inputs,
                                  sizes, !forward.getReverse(),
                                  /*conditional=*/false);
  }

  void emitStep(LoopOp backward) {
    Block *step = builder.createBlock(&backward.getBody());
    auto argumentLike = [&](Value model) {
      return step->addArgument(model.getType(), builder.getLoc());
    };
    Replay replay(builder);
    // A running sum is the first term of its capture's gradient, so a step that
    // reads a part of the capture adds to just that part.
    for (const Carried &state : carried)
      replay.seed(state.seeded, argumentLike(state.seeded));
    for (Value original : forward.step().getArguments())
      replay.bind(original, argumentLike(original));
    for (const Streamed &each : streamed)
      replay.seed(each.seeded, argumentLike(each.seeded));

    for (const Carried &state : carried)
      replay.want(inBody(state.position));
    for (unsigned position : stacked)
      replay.want(inBody(position));
    replay.finish(forward.step());
  }

  const Vjp &v;
  ImplicitLocOpBuilder &builder;
  bool isCutShort;
  LoopOp forward;
  SmallVector<Carried> carried;
  SmallVector<Streamed> streamed;
  /// The positions of the inputs whose gradients are stacks.
  SmallVector<unsigned> stacked;
};

} // namespace

void defineControlFlowVjps(MLIRContext &c) {
  defVjp<CondOp>(
      c, [](CondOp op, const Vjp &v) { return condVjp(op, v); },
      [](CondOp, unsigned position) { return position != 0; });
  defVjp<LoopOp>(
      c, [](LoopOp op, const Vjp &v) { return ReverseLoop(op, v).build(); });
}

} // namespace mlarr
