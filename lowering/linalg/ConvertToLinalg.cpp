// One walk in program order. The dialect conversion driver would take longer
// to set up than a small kernel takes to convert.

#include "lowering/gpu/ops/Ops.h"
#include "lowering/linalg/Passes.h"
#include "lowering/linalg/conversion/Converter.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace mlarr {

#define GEN_PASS_DEF_CONVERTTOLINALG
#include "lowering/linalg/Passes.h.inc"

namespace conversion {
namespace {

bool isTensor(Type type) { return isa<mlir::TensorType>(type); }

LogicalResult convertArguments(Converter &c, func::FuncOp function) {
  for (BlockArgument argument : function.getArguments()) {
    if (argument.getType().isIndex())
      continue;
    auto type = dyn_cast<RankedTensorType>(argument.getType());
    std::optional<DType> dtype =
        type ? dtypeOf(type.getElementType()) : std::nullopt;
    if (!dtype)
      return function.emitError()
             << "argument " << argument.getArgNumber()
             << " has unsupported type " << argument.getType();
    argument.setType(type.clone(c.typeOf(*dtype)));
    Vals sizes;
    for (int64_t axis = 0; axis < type.getRank(); ++axis)
      sizes.push_back(c.e.emit<tensor::DimOp>(argument, axis));
    c.define(argument, {argument, *dtype, sizes});
  }
  return success();
}

LogicalResult convertReturn(Converter &c, func::ReturnOp op) {
  func::FuncOp function = op.getParentOp();
  OpBuilder &builder = c.e.builder;
  SmallVector<Attribute> attributes;
  for (OpOperand &result : op->getOpOperands()) {
    if (!isTensor(result.get().getType()))
      return op.emitOpError("must return tensors");
    Tensor tensor = c[result.get()];
    result.set(tensor.value);
    NamedAttrList list(function.getResultAttrDict(result.getOperandNumber()));
    list.set("mlarr.dtype", builder.getI32IntegerAttr(int(tensor.dtype)));
    attributes.push_back(list.getDictionary(builder.getContext()));
  }
  function.setType(builder.getFunctionType(function.front().getArgumentTypes(),
                                           op.getOperandTypes()));
  function.setAllResultAttrs(attributes);
  return success();
}

void convertCheck(Converter &c, CheckOp op) {
  c.e.when(scalarOf(c, op.getCondition()) == 0, [&] {
    SmallVector<Value> values;
    for (Value value : op.getValues())
      values.push_back(scalarOf(c, value));
    c.e.create<RaiseOp>(values, op.getKindAttr(), op.getMessageAttr());
  });
}

LogicalResult checkIndices(Operation *op, StringRef mode, ValueRange indices,
                           Converter &c) {
  auto isInt64 = [](const Tensor &t) { return t.dtype == DType::Int64; };
  if (mode == "clip" && llvm::all_of(c[indices], isInt64))
    return success();
  return op->emitOpError("needs mode 'clip' and i64 indices; run "
                         "mlarr-graph-pipeline first");
}

/// Converts an op that takes or gives tensors.
LogicalResult convertOp(Converter &c, Operation *op) {
  auto define = [&](Tensor tensor) {
    c.define(op->getResult(0), std::move(tensor));
    return success();
  };
  auto replaceSize = [&](Val size) {
    op->getResult(0).replaceAllUsesWith(size.to(c.e.builder.getIndexType()));
    return success();
  };
  if (ScalarRule rule = scalarRuleOf(op->getName()))
    return define(convertElementwise(c, op, rule));
  if (device::gpuOf(op))
    if (std::optional<Tensor> tensor = device::convertLoopingOp(c, op))
      return define(*tensor);
  return TypeSwitch<Operation *, LogicalResult>(op)
      .Case<IotaOp, FromSizeOp, BroadcastToOp, ReshapeOp, TransposeOp, SliceOp,
            ConcatenateOp, UpdateOp, SumOp, ProdOp, MaxOp, MinOp, ArgmaxOp,
            ArgminOp, MatmulOp, CumsumOp, CumprodOp, ArgsortOp>(
          [&](auto op) { return define(convert(c, op)); })
      .Case<RandomIntegerOp, RandomLogGammaOp, RandomPoissonOp,
            RandomBinomialOp>([&](auto op) { return define(convert(c, op)); })
      .Case<WindowsOp, OverlapAddOp, PackedFilterOp, FilterGradientOp>(
          [&](auto op) { return define(convert(c, op)); })
      .Case<SearchsortedOp, NonzeroOp, TopKOp>(
          [&](auto op) { return define(convert(c, op)); })
      .Case<CholeskyOp, SolveOp, DetOp, QrOp, SvdOp, EighOp, EigOp>(
          [&](auto op) {
            for (auto [result, tensor] :
                 llvm::zip_equal(op->getResults(), convert(c, op)))
              c.define(result, tensor);
            return success();
          })
      .Case<GatherOp, ScatterOp>([&](auto op) {
        return failed(checkIndices(op, op.getMode(), op.getIndices(), c))
                   ? failure()
                   : define(convert(c, op));
      })
      .Case<LoopOp, CondOp, KernelOp>([&](auto op) { return convert(c, op); })
      .Case([&](ConstantOp op) -> LogicalResult {
        auto literal = dyn_cast<DenseElementsAttr>(op.getValue());
        if (!literal)
          return op.emitOpError("needs a dense literal");
        return define(convert(c, literal, dtypeOfTensor(op.getResult())));
      })
      .Case([&](tensor::DimOp op) -> LogicalResult {
        Vals sizes = c[op.getSource()].sizes;
        uint64_t axis = op.getConstantIndex().value_or(-1);
        if (axis >= sizes.size())
          return op.emitOpError("needs a constant axis in range");
        return replaceSize(sizes[axis]);
      })
      .Case(
          [&](ToSizeOp op) { return replaceSize(scalarOf(c, op.getInput())); })
      .Case([&](CheckOp op) {
        convertCheck(c, op);
        return success();
      })
      .Default([](Operation *op) {
        return op->emitOpError("is not a primitive; run mlarr-graph-pipeline "
                               "first");
      });
}

SmallVector<Operation *> opsOnTensors(Block &block) {
  SmallVector<Operation *> ops;
  for (Operation &op : block.without_terminator())
    if (op.getNumRegions() || llvm::any_of(op.getOperandTypes(), isTensor) ||
        llvm::any_of(op.getResultTypes(), isTensor))
      ops.push_back(&op);
  return ops;
}

LogicalResult convertOps(Converter &c, ArrayRef<Operation *> ops) {
  OpBuilder::InsertionGuard guard(c.e.builder);
  for (Operation *op : ops) {
    c.e.builder.setInsertionPoint(op);
    c.e.loc = op->getLoc();
    c.replaced.push_back(op);
    if (failed(convertOp(c, op)))
      return failure();
  }
  return success();
}

LogicalResult convertFunction(func::FuncOp function) {
  if (!function.getBody().hasOneBlock())
    return function.emitError("a function must have one block");
  Block &body = function.front();
  SmallVector<Operation *> originals = opsOnTensors(body);
  OpBuilder builder = OpBuilder::atBlockBegin(&body);
  Emitter e(builder, function.getLoc());
  Converter c(e);
  if (failed(convertArguments(c, function)) ||
      failed(convertOps(c, originals)) ||
      failed(convertReturn(c, cast<func::ReturnOp>(body.getTerminator()))))
    return failure();
  for (Operation *op : llvm::reverse(c.replaced))
    op->erase();
  for (Block *block : tensorBlocks(function))
    eraseDeadOps(*block);
  return success();
}

} // namespace

LogicalResult convertInline(Converter &c, Block &block) {
  SmallVector<Operation *> originals = opsOnTensors(block);
  c.e.builder.getBlock()->getOperations().splice(
      c.e.builder.getInsertionPoint(), block.getOperations(), block.begin(),
      std::prev(block.end()));
  LogicalResult result = convertOps(c, originals);
  c.replaced.push_back(block.getTerminator());
  return result;
}

} // namespace conversion

namespace {

struct ConvertToLinalgPass : impl::ConvertToLinalgBase<ConvertToLinalgPass> {
  void runOnOperation() override {
    // Conversion may add functions.
    for (auto function : llvm::to_vector(getOperation().getOps<func::FuncOp>()))
      if (!function.isExternal() &&
          failed(conversion::convertFunction(function)))
        return signalPassFailure();
  }
};

} // namespace
} // namespace mlarr
