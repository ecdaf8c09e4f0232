// Loops and branches pass flat buffers, and own what they are passed. So a step
// may update its state in place.

#include "lowering/linalg/conversion/Loops.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace mlarr::conversion {
namespace {

/// The buffer's type does not depend on which sizes are known.
MemRefType passedType(Converter &c, DType dtype) {
  return MemRefType::get({ShapedType::kDynamic}, c.typeOf(dtype));
}

Value passed(Converter &c, const Tensor &tensor) {
  return c.e.emit<memref::CastOp>(passedType(c, tensor.dtype),
                                  flatBuffer(c, tensor));
}

/// Defines `originals` as the contents of `buffers`, shaped like `models`.
void receive(Converter &c, ValueRange originals, ValueRange buffers,
             ArrayRef<Tensor> models) {
  for (auto [original, buffer, model] :
       llvm::zip_equal(originals, buffers, models))
    c.define(original, asTensor(c, buffer, model.dtype, model.sizes));
}

Tensor rowOf(Converter &c, const Tensor &input, Val row) {
  ArrayRef<Val> sizes = ArrayRef(input.sizes).drop_front();
  if (input.splat)
    return c.fill(input.dtype, sizes, input.splat);
  return c.generate(input.dtype, sizes, [&](NestBuilder &nest) {
    Vals position = {row};
    for (int loop : consecutiveLoops(sizes.size()))
      position.push_back(nest.position(loop));
    return nest.extract(input.value, position);
  });
}

/// A history or a stack, which the steps fill with the values of `row`.
struct Recording {
  Value result, row, buffer;
  Vals sizes;
};

/// A flat buffer. It is allocated with all its axes, so that the runtime can
/// refuse sizes whose product overflows.
Value newStack(Converter &c, DType dtype, ArrayRef<Val> sizes) {
  RankedTensorType type = tensorTypeOf(sizes, c.typeOf(dtype));
  Value storage = allocate(
      c.e, MemRefType::get(type.getShape(), type.getElementType()), sizes);
  return denseView(c.e, storage, passedType(c, dtype), productOf(c.e, sizes));
}

SmallVector<Recording> startRecordings(Converter &c, LoopOp op) {
  SmallVector<Recording> recordings;
  auto start = [&](Value result, Value row, Vals sizes) {
    if (result.use_empty())
      return;
    int64_t rows = cast<ShapedType>(result.getType()).getDimSize(0);
    sizes.insert(sizes.begin(), c.sizes(rows, op.getLength()).front());
    DType dtype = dtypeOfTensor(result);
    TypedAttr zero = c.e.builder.getZeroAttr(c.typeOf(dtype));
    Value buffer = op.getConditional() ? copyOf(c, c.fill(dtype, sizes, zero))
                                       : newStack(c, dtype, sizes);
    recordings.push_back({result, row, buffer, sizes});
  };
  for (auto [history, state, initial] :
       llvm::zip_equal(op.getHistories(), op.stateArguments(), op.getStates()))
    start(history, state, c[initial].sizes);
  ValueRange sizes = op.getSizes();
  for (auto [stack, row] : llvm::zip_equal(op.getStacks(), op.stackRows())) {
    auto type = cast<ShapedType>(row.getType());
    start(stack, row, c.sizes(type.getShape(), sizes));
    sizes = sizes.drop_front(type.getNumDynamicDims());
  }
  return recordings;
}

Block *startBlock(Emitter &e, Region &region, TypeRange types) {
  return e.builder.createBlock(&region, {}, types,
                               SmallVector<Location>(types.size(), e.loc));
}

void emitTest(Emitter &e, LoopOp op, ValueRange carried) {
  Val continues = e(carried[0]) < e(op.getLength());
  if (op.getConditional())
    continues = (e.load(carried[1], {0}) != 0) & continues;
  e.create<scf::ConditionOp>(continues, carried);
}

LogicalResult emitStep(Converter &c, LoopOp op, ValueRange carried,
                       ArrayRef<Recording> recordings) {
  Val number = c.e(carried.front());
  Val row = op.getReverse() ? c.e(op.getLength()) - 1 - number : number;
  receive(c, op.stateArguments(), carried.drop_front(),
          c[ValueRange(op.getStates())]);
  for (auto [argument, input] :
       llvm::zip_equal(op.inputArguments(), op.getInputs()))
    c.define(argument, rowOf(c, c[input], row));

  // Arguments are recorded first, which leaves the states free for reuse.
  auto record = [&](bool arguments) {
    for (const Recording &each : recordings)
      if (isa<BlockArgument>(each.row) == arguments)
        writeRow(c, each.buffer, row, c[each.row]);
  };
  record(/*arguments=*/true);
  if (failed(convertInline(c, op.step())))
    return failure();
  record(/*arguments=*/false);

  SmallVector<Value> next = {number + 1};
  for (const Tensor &state : c[op.nextStates()])
    next.push_back(passed(c, state));
  c.e.create<scf::YieldOp>(next);
  return success();
}

} // namespace

LogicalResult convert(Converter &c, LoopOp op) {
  Emitter &e = c.e;
  SmallVector<Recording> recordings = startRecordings(c, op);
  SmallVector<Tensor> states = c[ValueRange(op.getStates())];
  SmallVector<Value> initial = {e.index(0)};
  for (const Tensor &state : states)
    initial.push_back(passed(c, state));
  SmallVector<Type> types(ValueRange(initial).getTypes());
  auto loop = e.create<scf::WhileOp>(types, initial);
  emitTest(e, op, startBlock(e, loop.getBefore(), types)->getArguments());
  if (failed(emitStep(c, op,
                      startBlock(e, loop.getAfter(), types)->getArguments(),
                      recordings)))
    return failure();

  e.builder.setInsertionPointAfter(loop);
  c.define(op.getSteps(), c.generate(DType::Int64, {}, [&](NestBuilder &) {
    return e(loop.getResult(0)).to(c.typeOf(DType::Int64));
  }));
  receive(c, op.getFinals(), loop.getResults().drop_front(), states);
  for (const Recording &each : recordings)
    c.define(each.result,
             asTensor(c, each.buffer, dtypeOfTensor(each.result), each.sizes));
  return success();
}

/// Each tensor leaves a branch as its buffer, followed by its dynamic sizes.
LogicalResult convert(Converter &c, CondOp op) {
  Emitter &e = c.e;
  auto shapeOf = [](Value v) { return cast<ShapedType>(v.getType()); };
  SmallVector<Type> types;
  for (Value result : op.getResults()) {
    if (result.use_empty())
      continue;
    types.push_back(passedType(c, dtypeOfTensor(result)));
    types.append(shapeOf(result).getNumDynamicDims(), e.builder.getIndexType());
  }
  auto choice =
      e.create<scf::IfOp>(types, scalarOf(c, op.getCondition()) != 0,
                          /*addThenBlock=*/false, /*addElseBlock=*/false);
  for (auto [branch, region] :
       llvm::zip_equal(op->getRegions(), choice->getRegions())) {
    startBlock(e, region, {});
    if (failed(convertInline(c, branch.front())))
      return failure();
    SmallVector<Value> yielded;
    for (auto [result, value] : llvm::zip_equal(
             op.getResults(), branch.front().back().getOperands())) {
      if (result.use_empty())
        continue;
      Tensor tensor = c[value];
      yielded.push_back(passed(c, tensor));
      for (auto [axis, size] : llvm::enumerate(tensor.sizes))
        if (shapeOf(result).isDynamicDim(axis))
          yielded.push_back(size);
    }
    e.create<scf::YieldOp>(yielded);
  }

  e.builder.setInsertionPointAfter(choice);
  ValueRange rest = choice.getResults();
  for (Value result : op.getResults()) {
    if (result.use_empty())
      continue;
    ShapedType type = shapeOf(result);
    c.define(result, asTensor(c, rest.front(), dtypeOfTensor(result),
                              c.sizes(type.getShape(), rest.drop_front())));
    rest = rest.drop_front(1 + type.getNumDynamicDims());
  }
  return success();
}

} // namespace mlarr::conversion
