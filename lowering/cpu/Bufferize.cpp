// Upstream's one-shot bufferization, without its analysis. Once every op has a
// destination of its own, no write can conflict with a read, so everything may
// happen in place and the time is linear in the number of ops.

#include "lowering/cpu/Buffers.h"
#include "lowering/cpu/Passes.h"

#include "mlir/Dialect/Bufferization/Transforms/Bufferize.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using namespace mlir;

namespace mlarr {

#define GEN_PASS_DEF_BUFFERIZE
#include "lowering/cpu/Passes.h.inc"

namespace {

MemRefType bufferTypeOf(Value tensor) {
  auto type = cast<RankedTensorType>(tensor.getType());
  return MemRefType::get(type.getShape(), type.getElementType());
}

Value asBuffer(Emitter &e, Value tensor) {
  return e.create<bufferization::ToMemrefOp>(bufferTypeOf(tensor), tensor);
}

void bufferizeSignature(func::FuncOp function) {
  Block &entry = function.front();
  OpBuilder builder = OpBuilder::atBlockBegin(&entry);
  Emitter e(builder, function.getLoc());
  for (BlockArgument argument : entry.getArguments()) {
    if (!isa<RankedTensorType>(argument.getType()))
      continue;
    argument.setType(bufferTypeOf(argument));
    auto tensor = e.create<bufferization::ToTensorOp>(argument);
    argument.replaceAllUsesExcept(tensor, tensor);
  }
  Operation *terminator = entry.getTerminator();
  builder.setInsertionPoint(terminator);
  for (OpOperand &result : terminator->getOpOperands())
    if (isa<RankedTensorType>(result.get().getType()))
      result.set(asBuffer(e, result.get()));
  function.setType(builder.getFunctionType(entry.getArgumentTypes(),
                                           terminator->getOperandTypes()));
}

/// A tensor with the contents of `destination` that nothing else uses. CSE
/// shares `tensor.empty` and fills between ops; repeating them avoids a copy.
Value privateDestination(Emitter &e, Value destination) {
  auto type = cast<RankedTensorType>(destination.getType());
  if (auto empty = destination.getDefiningOp<tensor::EmptyOp>())
    return e.create<bufferization::AllocTensorOp>(type,
                                                  empty.getDynamicSizes());
  if (auto fill = destination.getDefiningOp<linalg::FillOp>()) {
    Value storage = privateDestination(e, fill.output());
    return e.create<linalg::FillOp>(fill.value(), storage).getResult(0);
  }
  if (auto view = destination.getDefiningOp<tensor::CastOp>())
    return e.create<tensor::CastOp>(type,
                                    privateDestination(e, view.getSource()));
  return e.create<bufferization::AllocTensorOp>(type, ValueRange(),
                                                destination);
}

Vals reshapedSizes(Emitter &e, Operation *op, Value source) {
  Vals sizes;
  if (auto reshape = dyn_cast<tensor::ReshapeOp>(op)) {
    for (int64_t axis = 0; axis < reshape.getResultType().getRank(); ++axis)
      sizes.push_back(
          e.emit<tensor::ExtractOp>(reshape.getShape(), e.index(axis).value())
              .to(e.builder.getIndexType()));
  } else if (auto expand = dyn_cast<tensor::ExpandShapeOp>(op)) {
    auto dynamicSize = expand.getOutputShape().begin();
    for (int64_t size : expand.getStaticOutputShape())
      sizes.push_back(ShapedType::isDynamic(size) ? e(*dynamicSize++)
                                                  : e.index(size));
  } else {
    Vals sourceSizes = sizesOf(e, source);
    for (const ReassociationIndices &group :
         cast<tensor::CollapseShapeOp>(op).getReassociationIndices())
      sizes.push_back(productOf(
          e, ArrayRef(sourceSizes).slice(group.front(), group.size())));
  }
  return sizes;
}

/// Upstream would put the shape of a `tensor.reshape` in a buffer.
Value reshapeAsView(Emitter &e, Operation *op) {
  Value source = asBuffer(e, op->getOperand(0));
  Value view = denseView(e, source, bufferTypeOf(op->getResult(0)),
                         reshapedSizes(e, op, source));
  return e.create<bufferization::ToTensorOp>(view);
}

/// A branch gives the chosen buffer one owner; a select would not.
Value selectAsBranch(Emitter &e, arith::SelectOp op) {
  auto yield = [](Value value) {
    return [value](OpBuilder &builder, Location loc) {
      builder.create<scf::YieldOp>(loc, value);
    };
  };
  return e
      .create<scf::IfOp>(op.getCondition(), yield(op.getTrueValue()),
                         yield(op.getFalseValue()))
      .getResult(0);
}

/// What replaces the result of `op` before bufferization, or null.
Value replacementOf(Emitter &e, Operation *op) {
  if (isa<tensor::ReshapeOp, tensor::ExpandShapeOp, tensor::CollapseShapeOp>(
          op))
    return reshapeAsView(e, op);
  if (isa<tensor::EmptyOp>(op))
    return privateDestination(e, op->getResult(0));
  auto choice = dyn_cast<arith::SelectOp>(op);
  if (choice && isa<TensorType>(choice.getType()))
    return selectAsBranch(e, choice);
  return {};
}

void prepare(func::FuncOp function) {
  bufferizeSignature(function);
  // Users come first, so that fills and empty tensors that were repeated for
  // all of them are dead when their turn comes. Nested ops come before their
  // parent, which takes them along if it is erased.
  SmallVector<Operation *> ops;
  function.getBody().walk<WalkOrder::PreOrder>(
      [&](Operation *op) { ops.push_back(op); });
  for (Operation *op : llvm::reverse(ops)) {
    if (isOpTriviallyDead(op)) {
      op->erase();
      continue;
    }
    OpBuilder builder(op);
    Emitter e(builder, op->getLoc());
    if (auto writer = dyn_cast<DestinationStyleOpInterface>(op)) {
      for (OpOperand &destination : writer.getDpsInitsMutable())
        if (isa<TensorType>(destination.get().getType()))
          destination.set(privateDestination(e, destination.get()));
    } else if (Value replacement = replacementOf(e, op)) {
      op->getResult(0).replaceAllUsesWith(replacement);
      op->erase();
    }
  }
}

/// Back ends recognize a reduction by the op that combines its accumulator with
/// an element. Folding drops that op if the element is a constant such as 0.
class Combiners {
public:
  explicit Combiners(ModuleOp module) {
    forEachTotal(module, [&](OpOperand &total, Value) {
      if (Operation *op = total.get().getDefiningOp())
        if (std::optional<TypedAttr> neutral = arith::getNeutralElement(op))
          known.try_emplace(&total, op->getName(), *neutral);
    });
  }

  void restore(ModuleOp module) const {
    forEachTotal(module, [&](OpOperand &total, Value running) {
      auto found = known.find(&total);
      Operation *op = total.get().getDefiningOp();
      if (found == known.end() ||
          (op && llvm::is_contained(op->getOperands(), running)))
        return;
      auto [name, neutral] = found->second;
      OpBuilder builder(total.getOwner());
      Location loc = total.getOwner()->getLoc();
      Value element = total.get() == running
                          ? builder.create<arith::ConstantOp>(loc, neutral)
                          : total.get();
      OperationState state(loc, name, {running, element}, running.getType());
      total.set(builder.create(state)->getResult(0));
    });
  }

private:
  static void forEachTotal(ModuleOp module,
                           function_ref<void(OpOperand &, Value)> visit) {
    module.walk([&](linalg::GenericOp op) {
      if (op.getNumReductionLoops())
        for (auto [total, running] :
             llvm::zip_equal(op.getBody()->getTerminator()->getOpOperands(),
                             op.getRegionOutputArgs()))
          visit(total, running);
    });
  }

  DenseMap<OpOperand *, std::pair<OperationName, TypedAttr>> known;
};

struct BufferizePass : impl::BufferizeBase<BufferizePass> {
  LogicalResult initialize(MLIRContext *context) override {
    RewritePatternSet patterns(context);
    bufferization::ToMemrefOp::getCanonicalizationPatterns(patterns, context);
    cleanup = std::move(patterns);
    return success();
  }

  void runOnOperation() override {
    ModuleOp module = getOperation();
    for (auto function : module.getOps<func::FuncOp>())
      if (!function.isExternal())
        prepare(function);

    bufferization::BufferizationOptions options;
    options.unknownTypeConverterFn =
        [](Value tensor, Attribute,
           const bufferization::BufferizationOptions &) -> BaseMemRefType {
      return bufferTypeOf(tensor);
    };
    if (failed(bufferization::bufferizeOp(module, options)))
      return signalPassFailure();
    // Also folds sizes, so that they no longer depend on buffers.
    GreedyRewriteConfig config;
    config.useTopDownTraversal = true;
    config.enableRegionSimplification = GreedySimplifyRegionLevel::Disabled;
    Combiners combiners(module);
    (void)applyPatternsAndFoldGreedily(module, cleanup, config);
    combiners.restore(module);
  }

  FrozenRewritePatternSet cleanup;
};

} // namespace
} // namespace mlarr
