#include "lowering/cpu/Buffers.h"
#include "lowering/cpu/FunctionTable.h"
#include "lowering/cpu/Passes.h"
#include "lowering/cpu/Services.h"
#include "lowering/cpu/Tasks.h"
#include "runtime/include/mlarr/kernel_abi.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"

#include <cstddef>

using namespace mlir;

namespace mlarr {

#define GEN_PASS_DEF_OUTLINETASKS
#include "lowering/cpu/Passes.h.inc"

namespace {

constexpr int64_t kScratchAlignment = 64;

/// Turns the allocations in `loop` into parts of the task's scratch memory.
/// Returns its size in bytes.
FailureOr<Val> useScratch(Emitter &e, scf::ParallelOp loop) {
  loop.walk([](memref::DeallocOp dealloc) { dealloc.erase(); });
  Val total = e.index(0);
  WalkResult result = loop.walk([&](memref::AllocOp alloc) -> WalkResult {
    MemRefType type = alloc.getType();
    for (OpOperand &size : alloc->getOpOperands()) {
      Value known = recomputeBefore(size.get(), loop);
      if (!known)
        return alloc.emitError("the size of scratch memory must be known "
                               "before its parallel loop");
      size.set(known);
    }
    Val start = total;
    Val bytes = productOf(e, sizesOf(e, alloc)) * itemSizeOf(type);
    total = roundUp(bytes, kScratchAlignment) + start;

    OpBuilder::InsertionGuard guard(e.builder);
    e.builder.setInsertionPoint(alloc);
    Value scratch =
        callService(e, offsetof(MlarrServices, scratch), pointerType(e), {});
    Value data =
        e.create<LLVM::GEPOp>(pointerType(e), e.builder.getI8Type(), scratch,
                              castTo(e, e.builder.getI64Type(), start));
    alloc.replaceAllUsesWith(bufferAt(e, data, type, alloc.getDynamicSizes()));
    alloc.erase();
    return WalkResult::advance();
  });
  if (result.wasInterrupted())
    return failure();
  return total;
}

/// Carries values from a function into its task, through memory on the stack.
class Environment {
public:
  /// `task` emits into the task, where the memory is at `address`.
  Environment(Emitter &caller, Emitter &task, Value address)
      : caller(caller), task(task), address(address) {}

  Value pass(Value value) {
    Value &inside = passed[value];
    if (inside)
      return inside;
    Operation *source = value.getDefiningOp();
    if (source && source->hasTrait<OpTrait::ConstantLike>())
      return inside = task.builder.clone(*source)->getResult(0);
    auto type = dyn_cast<MemRefType>(value.getType());
    if (!type)
      return inside = passField(value);
    Value data = passField(dataOf(caller, value));
    SmallVector<Value> sizes;
    for (int64_t axis = 0; axis < type.getRank(); ++axis)
      if (type.isDynamicDim(axis))
        sizes.push_back(pass(caller.dim(value, axis)));
    return passed[value] = bufferAt(task, data, type, sizes);
  }

  /// Emits the stores in the caller, and returns their address.
  Value fill() { return storeOnStack(caller, fields, offsets, bytes); }

private:
  Value passField(Value value) {
    fields.push_back(value);
    offsets.push_back(bytes);
    bytes += sizeof(int64_t) * std::max<int64_t>(caller(value).lanes(), 1);
    return loadAt(task, value.getType(), address, offsets.back());
  }

  Emitter &caller, &task;
  Value address;
  DenseMap<Value, Value> passed;
  SmallVector<Value> fields;
  SmallVector<int64_t> offsets;
  int64_t bytes = 0;
};

/// Moves the body of `loop` into `task`. Returns the task's environment.
Value moveBody(Emitter &caller, scf::ParallelOp loop, func::FuncOp task) {
  OpBuilder builder = OpBuilder::atBlockBegin(task.addEntryBlock());
  Emitter e(builder, loop.getLoc());
  Environment environment(caller, e, task.getArgument(1));
  Value services = currentServices(caller);
  visitUsedValuesDefinedAbove(loop->getRegions(), [&](OpOperand *use) {
    use->set(use->get() == services ? task.getArgument(0)
                                    : environment.pass(use->get()));
  });
  Val first = e(environment.pass(loop.getLowerBound().front()));
  Val step = e(environment.pass(loop.getStep().front()));

  e.loop(e(task.getArgument(2)), e(task.getArgument(3)), 1, [&](Val number) {
    Block *body = loop.getBody();
    body->getArgument(0).replaceAllUsesWith(number * step + first);
    Block *into = builder.getInsertionBlock();
    into->getOperations().splice(into->end(), body->getOperations(),
                                 body->begin(), std::prev(body->end()));
  });
  e.create<func::ReturnOp>();
  return environment.fill();
}

void makeSerial(scf::ParallelOp loop) {
  OpBuilder builder(loop);
  auto serial =
      builder.create<scf::ForOp>(loop.getLoc(), loop.getLowerBound()[0],
                                 loop.getUpperBound()[0], loop.getStep()[0]);
  loop.getBody()->getTerminator()->erase();
  IRRewriter(builder).inlineBlockBefore(loop.getBody(),
                                        serial.getBody()->getTerminator(),
                                        serial.getInductionVar());
  loop.erase();
}

LogicalResult outline(scf::ParallelOp loop, FunctionTable &table) {
  if (loop.getNumLoops() != 1 || loop.getNumReductions())
    return loop.emitError("a parallel loop has one dimension and no results");
  OpBuilder builder(loop);
  Emitter e(builder, loop.getLoc());
  Val count = tripCount(e(loop.getLowerBound()[0]), e(loop.getUpperBound()[0]),
                        e(loop.getStep()[0]));
  Val grain = grainOf(e, loop);
  // Upstream's conversion cannot lower parallel loops inside each other.
  loop.getBody()->walk([](scf::ParallelOp inner) {
    if (inner.getNumLoops() == 1 && !inner.getNumReductions())
      makeSerial(inner);
  });
  FailureOr<Val> scratchBytes = useScratch(e, loop);
  if (failed(scratchBytes))
    return failure();

  Type pointer = pointerType(e), index = builder.getIndexType();
  auto task = func::FuncOp::create(
      e.loc, "task",
      builder.getFunctionType({pointer, pointer, index, index}, {}));
  task.setPrivate();
  Value environment = moveBody(e, loop, task);
  task = table.intern(task, "task");

  if (count.constant() && count.constant() <= grain.constant() &&
      scratchBytes->constant() == 0) {
    e.create<func::CallOp>(
        task, ValueRange{currentServices(e), environment, e.index(0), count});
  } else {
    Value address =
        e.create<func::ConstantOp>(task.getFunctionType(), task.getName());
    callService(e, offsetof(MlarrServices, parallelFor), {},
                {castTo(e, pointer, address), environment, count, grain,
                 *scratchBytes});
  }
  loop.erase();
  return success();
}

struct OutlineTasksPass : impl::OutlineTasksBase<OutlineTasksPass> {
  void runOnOperation() override {
    SmallVector<scf::ParallelOp> loops;
    getOperation().walk<WalkOrder::PreOrder>([&](scf::ParallelOp loop) {
      loops.push_back(loop);
      return WalkResult::skip();
    });
    FunctionTable table(getOperation());
    for (scf::ParallelOp loop : loops)
      if (failed(outline(loop, table)))
        return signalPassFailure();
  }
};

} // namespace
} // namespace mlarr
