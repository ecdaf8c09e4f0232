#include "lowering/graph/Passes.h"
#include "lowering/graph/Traversal.h"
#include "lowering/graph/regions/Reader.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace mlarr {

#define GEN_PASS_DEF_SINKBROADCASTS
#include "lowering/graph/Passes.h.inc"

namespace {

using regions::shapeOf;
using regions::sizeOf;
using Shape = SmallVector<int64_t>;

Sizes asSizes(Expr x, ArrayRef<int64_t> shape) {
  return Sizes(
      ArrayRef<Size>(getAsIndexOpFoldResult(x.builder().getContext(), shape)));
}

Expr beforeBroadcast(Expr x) {
  auto broadcast = x.value().getDefiningOp<BroadcastToOp>();
  return broadcast && broadcast.getInput().getType().hasStaticShape()
             ? Expr(x.builder(), broadcast.getInput())
             : x;
}

/// The same, with the rank of `x`.
Expr withUnitAxes(Expr x) {
  Expr source = beforeBroadcast(x);
  return expandDims(source,
                    llvm::to_vector(llvm::seq(x.rank() - source.rank())));
}

/// A repeated axis stays one as long as it is joined only with others like it.
Expr sinkThroughReshape(ReshapeOp op, Expr x) {
  ArrayRef<int64_t> from = shapeOf(x), to = shapeOf(op);
  Expr source = withUnitAxes(x);
  Shape shape;
  size_t axis = 0;
  int64_t left = 1;
  bool repeats = false;
  for (int64_t size : to) {
    for (; left % size; left *= from[axis++]) {
      bool nextRepeats = shapeOf(source)[axis] == 1;
      if (left > 1 && from[axis] > 1 && nextRepeats != repeats)
        return {};
      repeats = from[axis] > 1 ? nextRepeats : repeats;
    }
    left /= size;
    shape.push_back(repeats ? 1 : size);
  }
  return reshape(source, asSizes(x, shape));
}

/// The sum of `count` copies of each element.
Expr timesCount(Expr x, int64_t count) {
  Expr factor = fromSize(x.builder(), x.builder().getIndexAttr(count));
  return x * castTo(factor, x.dtype());
}

template <typename Op>
Expr sinkThroughReduction(Op op, Expr x) {
  Expr source = withUnitAxes(x);
  int64_t copies = 1;
  for (int64_t axis : op.getAxes())
    copies *= shapeOf(x)[axis] / shapeOf(source)[axis];
  auto reduce = [&](Expr terms) {
    return apply<Op>(terms, op.getAxes(), op.getKeepdims());
  };
  if (copies == 1 || x.dtype() == DType::Bool ||
      llvm::is_one_of<Op, MaxOp, MinOp>::value)
    return reduce(source);
  if (std::is_same_v<Op, ProdOp>)
    return {};
  if (!hasFloats(x))
    return timesCount(reduce(source), copies);
  // A sum starts at +0, and is rounded once.
  Expr total = timesCount(reduce(castTo(source, DType::Float64)), copies);
  return castTo(total + 0, x.dtype());
}

/// What the op's result is a broadcast of, or nothing.
Expr sink(Operation *op, const Exprs &in) {
  if (op->hasTrait<Broadcasting>()) {
    OperationState state(op->getLoc(), op->getName(), {}, {}, op->getAttrs());
    for (Expr operand : in)
      state.addOperands(beforeBroadcast(operand).value());
    return emitInferred(in[0].builder(), state).front();
  }
  return TypeSwitch<Operation *, Expr>(op)
      .Case([&](TransposeOp op) {
        return apply<TransposeOp>(withUnitAxes(in[0]), op.getAxes());
      })
      .Case([&](ReshapeOp op) { return sinkThroughReshape(op, in[0]); })
      .Case<SumOp, ProdOp, MaxOp, MinOp>(
          [&](auto op) { return sinkThroughReduction(op, in[0]); })
      .Case<ArgmaxOp, ArgminOp>([&](auto op) {
        return apply<decltype(op)>(withUnitAxes(in[0]), op.getAxis());
      })
      .Default(Expr());
}

struct SinkBroadcasts : impl::SinkBroadcastsBase<SinkBroadcasts> {
  using SinkBroadcastsBase::SinkBroadcastsBase;

  bool readsHugeBroadcast(Operation *op) const {
    auto isStatic = [](Type type) {
      auto tensor = dyn_cast<RankedTensorType>(type);
      return tensor && tensor.hasStaticShape();
    };
    auto isHugeBroadcast = [&](Value operand) {
      auto broadcast = operand.getDefiningOp<BroadcastToOp>();
      return broadcast && isStatic(broadcast.getInput().getType()) &&
             sizeOf(operand) >= huge;
    };
    return llvm::all_of(op->getOperandTypes(), isStatic) &&
           llvm::any_of(op->getOperands(), isHugeBroadcast);
  }

  void runOnOperation() override {
    bool changed = false;
    auto expand = [&](ImplicitLocOpBuilder &builder,
                      Operation *op) -> Expansion {
      if (!readsHugeBroadcast(op))
        return std::nullopt;
      Expr source = sink(op, asExprs(builder, op->getOperands()));
      if (!source)
        return std::nullopt;
      changed = true;
      return asValues(
          broadcastTo(source, asSizes(source, shapeOf(op->getResult(0)))));
    };
    if (failed(expandOps(getOperation(), expand)))
      return signalPassFailure();
    if (changed)
      simplify(getOperation());
  }
};

} // namespace
} // namespace mlarr
