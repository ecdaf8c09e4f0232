#include "lowering/cpu/generics/Row.h"

#include "lowering/cpu/Buffers.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace mlarr {
namespace {

/// How far ahead to ask for what a masked load will read.
constexpr int64_t kMaskedBytesAhead = 1024;

/// The operands of the op behind `value`, and what its regions capture.
SmallVector<Value> inputsOf(Value value) {
  Operation *op = value.getDefiningOp();
  if (!op)
    return {};
  SetVector<Value> inputs(op->operand_begin(), op->operand_end());
  getUsedValuesDefinedAbove(op->getRegions(), inputs);
  return SmallVector<Value>(inputs.getArrayRef());
}

/// Emits `root` after the inputs that it lacks. A fused body may be too long a
/// chain for recursion.
void emitDepthFirst(Value root, function_ref<bool(Value)> isEmitted,
                    function_ref<SmallVector<Value>(Value)> inputs,
                    function_ref<void(Value)> emit) {
  SmallVector<Value> pending;
  if (!isEmitted(root))
    pending.push_back(root);
  while (!pending.empty()) {
    SmallVector<Value> needed = inputs(pending.back());
    if (Value *missing = llvm::find_if_not(needed, isEmitted);
        missing != needed.end())
      pending.push_back(*missing);
    else
      emit(pending.pop_back_val());
  }
}

} // namespace

Row::Row(const LoopNest &nest, const LaneAnalysis &analysis,
         ArrayRef<Val> outer)
    : e(nest.e), nest(nest), analysis(analysis), outer(outer) {
  for (unsigned operand = 0; operand < nest.buffers.size(); ++operand)
    starts.push_back(nest.offset(operand, outer));
  Val anywhere = e.index(0);
  auto hoist = [&](ValueRange values) {
    for (Value value : values)
      if (analysis.isUniform(value) && !value.use_empty())
        scalar(value, anywhere, uniforms);
  };
  hoist(nest.op.getBody()->getArguments());
  for (Operation &op : nest.op.getBody()->without_terminator())
    hoist(op.getResults());
}

Vals Row::evaluate(ValueRange values, const Chunk &chunk) {
  for (auto [operand, ahead] : nest.prefetches)
    prefetch(nest.buffers[operand],
             operandOffset(operand, chunk.position) + ahead, chunk.lanes);
  Cache cache;
  return llvm::map_to_vector(values, [&](Value value) {
    return chunk.lanes ? vector(value, chunk, cache)
                       : scalar(value, chunk.position, cache);
  });
}

void Row::compute(const Chunk &chunk) {
  // Every load comes before the first store: a result may be an argument.
  Vals results =
      evaluate(nest.op.getBody()->getTerminator()->getOperands(), chunk);
  for (auto [number, result] : llvm::enumerate(results)) {
    unsigned operand = nest.op.getNumDpsInputs() + number;
    chunk.store(result, nest.buffers[operand],
                operandOffset(operand, chunk.position));
  }
}

void Row::prefetchLookUps(const Chunk &chunk) {
  for (memref::LoadOp load : analysis.lookedUpRows())
    prefetch(nest.indexedBuffers.at(load.getMemRef()).flat,
             loadOffset(load, chunk.position), chunk.lanes);
}

Val Row::scalar(Value value, Val position, Cache &cache) {
  auto find = [&](Value wanted) {
    if (wanted.getParentBlock() != nest.op.getBody())
      return e(wanted);
    return (uniforms.contains(wanted) ? uniforms : cache).lookup(wanted);
  };
  emitDepthFirst(
      value, [&](Value wanted) { return bool(find(wanted).value()); }, inputsOf,
      [&](Value next) { emitScalar(next, position, cache); });
  return find(value);
}

void Row::emitScalar(Value value, Val position, Cache &cache) {
  if (auto element = dyn_cast<BlockArgument>(value)) {
    unsigned operand = element.getArgNumber();
    cache[value] =
        e.load(nest.buffers[operand], {operandOffset(operand, position)});
    return;
  }
  Operation *op = value.getDefiningOp();
  if (auto index = dyn_cast<linalg::IndexOp>(op)) {
    cache[value] = positionAlong(index.getDim(), position);
    return;
  }
  if (auto load = dyn_cast<memref::LoadOp>(op)) {
    cache[value] = e.load(nest.indexedBuffers.at(load.getMemRef()).flat,
                          {loadOffset(load, position, cache)});
    return;
  }

  IRMapping mapping;
  for (Value input : inputsOf(value))
    mapping.map(input, scalar(input, position, cache).value());
  Operation *clone = e.builder.clone(*op, mapping);
  clone->walk([&](linalg::IndexOp index) {
    OpBuilder::InsertionGuard guard(e.builder);
    e.builder.setInsertionPoint(clone);
    index.replaceAllUsesWith(positionAlong(index.getDim(), position).value());
    index.erase();
  });
  for (auto [result, copy] : llvm::zip(op->getResults(), clone->getResults()))
    cache[result] = e(copy);
}

Val Row::positionAlong(unsigned axis, Val position) const {
  for (auto [loopPosition, loop] : llvm::zip_first(outer, nest.loops))
    if (loop.axis == axis)
      return loopPosition;
  // Axes of size 1 have no loop.
  return axis == nest.inner().axis ? position : e.index(0);
}

Val Row::operandOffset(unsigned operand, Val position) const {
  const std::optional<Val> &stride = nest.inner().strides[operand];
  return stride ? position * *stride + starts[operand] : starts[operand];
}

Val Row::loadOffset(memref::LoadOp load, Val position, Cache &cache) {
  Val offset = e.index(0);
  for (auto [index, stride] : llvm::zip_equal(
           load.getIndices(), nest.indexedBuffers.at(load.getMemRef()).strides))
    offset = scalar(index, position, cache) * stride + offset;
  return offset;
}

Val Row::loadOffset(memref::LoadOp load, Val position) {
  Cache cache;
  return loadOffset(load, position, cache);
}

Val Row::vector(Value value, const Chunk &chunk, Cache &cache) {
  auto vectorInputs = [&](Value next) -> SmallVector<Value> {
    auto load = next.getDefiningOp<memref::LoadOp>();
    if (analysis.of(next).step ||
        (load && analysis.ofAddress(load).kind != Variation::Varying))
      return {};
    return load ? llvm::to_vector(load.getIndices()) : inputsOf(next);
  };
  emitDepthFirst(
      value, [&](Value wanted) { return cache.contains(wanted); }, vectorInputs,
      [&](Value next) { emitVector(next, chunk, cache); });
  return cache.at(value);
}

void Row::emitVector(Value value, const Chunk &chunk, Cache &cache) {
  if (std::optional<int64_t> step = analysis.of(value).step) {
    Cache scalars;
    Val first = scalar(value, chunk.position, scalars).broadcast(chunk.lanes);
    cache[value] =
        *step ? first + e.iota(value.getType(), chunk.lanes) * *step : first;
  } else if (auto element = dyn_cast<BlockArgument>(value)) {
    unsigned operand = element.getArgNumber();
    Val offset = operandOffset(operand, chunk.position);
    if (!nest.isStrided(operand))
      prefetchIfMasked(element, nest.buffers[operand], offset, chunk);
    cache[value] = chunk.loadStrided(nest.buffers[operand], offset,
                                     *nest.inner().strides[operand]);
  } else if (auto load = value.getDefiningOp<memref::LoadOp>()) {
    cache[value] = vectorLoad(load, chunk, cache);
  } else if (value.getDefiningOp()->getNumRegions()) {
    cloneInLanes(value.getDefiningOp(), chunk, cache);
  } else {
    cloneVectorOp(value.getDefiningOp(), chunk, cache);
  }
}

/// With AVX-512, LLVM turns a load that is only selected into a masked one, and
/// from those the processor foresees no stream.
void Row::prefetchIfMasked(Value element, Value buffer, Val offset,
                           const Chunk &chunk) const {
  bool isSelected =
      element.hasOneUse() && isa<arith::SelectOp>(*element.user_begin());
  // The rest of a row is masked too, but only reductions gain there.
  bool isRest = nest.inner().isReduction && !chunk.size().constant();
  if (nest.target.vectorBits >= 512 && (isSelected || isRest))
    prefetch(buffer,
             offset + kMaskedBytesAhead /
                          itemSizeOf(cast<MemRefType>(buffer.getType())),
             chunk.lanes);
}

Val Row::vectorLoad(memref::LoadOp load, const Chunk &chunk, Cache &cache) {
  switch (analysis.ofAddress(load).kind) {
  case Variation::Linear:
    return linearLoad(load, chunk);
  case Variation::Clamped:
    return clampedLoad(load, chunk);
  default:
    return gatherLoad(load, chunk, cache);
  }
}

void Row::cloneVectorOp(Operation *op, const Chunk &chunk, Cache &cache) {
  SmallVector<Value> operands;
  for (Value operand : op->getOperands()) {
    Val lanes = cache.at(operand);
    // What the missing lanes hold could make a division trap.
    bool mayTrap = isIntegerDivision(op) && !analysis.isUniform(operand);
    operands.push_back(mayTrap ? chunk.masked(lanes, 1) : lanes);
  }
  Operation *clone = e.builder.clone(*op);
  clone->setOperands(operands);
  for (auto [result, copy] : llvm::zip(op->getResults(), clone->getResults())) {
    copy.setType(vectorOf(result.getType(), chunk.lanes));
    cache[result] = e(copy);
  }
}

void Row::cloneInLanes(Operation *op, const Chunk &chunk, Cache &cache) {
  // Memory holds no single bits.
  auto stage = [&](Val lanes) {
    if (lanes.elementType().isInteger(1))
      lanes = lanes.to(e.builder.getI8Type());
    Val memory = e(allocateOnStack(e, lanes.elementType(), chunk.lanes));
    e.store(lanes, memory, {0});
    return memory;
  };
  SmallVector<Value> inputs = inputsOf(op->getResult(0));
  Vals given = llvm::map_to_vector(inputs, [&](Value input) {
    return analysis.isUniform(input) ? scalar(input, chunk.position, uniforms)
                                     : stage(cache.at(input));
  });
  Vals results = llvm::map_to_vector(op->getResultTypes(), [&](Type type) {
    return stage(e.constant(vectorOf(type, chunk.lanes), 0));
  });
  e.loop(0, chunk.size(), 1, [&](Val lane) {
    IRMapping mapping;
    for (auto [input, from] : llvm::zip_equal(inputs, given))
      mapping.map(input, Value(analysis.isUniform(input)
                                   ? from
                                   : e.load(from, {lane}).to(input.getType())));
    for (auto [result, memory] :
         llvm::zip_equal(e.builder.clone(*op, mapping)->getResults(), results))
      e.store(e(result).to(memory.elementType()), memory, {lane});
  });
  for (auto [result, memory] : llvm::zip_equal(op->getResults(), results))
    cache[result] = e.loadVector(memory, {0}, chunk.lanes).to(result.getType());
}

Val Row::linearLoad(memref::LoadOp load, const Chunk &chunk) {
  Value buffer = nest.indexedBuffers.at(load.getMemRef()).flat;
  Val first = loadOffset(load, chunk.position);
  if (analysis.ofAddress(load).step == 1)
    prefetchIfMasked(load, buffer, first, chunk);
  if (std::optional<int64_t> step = analysis.ofAddress(load).step)
    return chunk.loadStrided(buffer, first, e.index(*step));
  // The step of a slice may be an argument, and is then usually 1.
  Val step = loadOffset(load, chunk.position + 1) - first;
  return e.choose(
      step == 1, [&] { return Vals{chunk.load(buffer, first)}; },
      [&] { return Vals{chunk.loadStrided(buffer, first, step)}; })[0];
}

/// The first and the last offset tell whether the clamp affects no lane or all
/// of them. Only a chunk that lies across the boundary is slow.
Val Row::clampedLoad(memref::LoadOp load, const Chunk &chunk) {
  Value buffer = nest.indexedBuffers.at(load.getMemRef()).flat;
  Val lastLane = chunk.size() - 1;
  Val first = loadOffset(load, chunk.position);
  Val span = loadOffset(load, chunk.position + lastLane) - first;
  auto contiguous = [&] { return Vals{chunk.load(buffer, first)}; };
  auto repeated = [&] {
    return Vals{e.load(buffer, {first}).broadcast(chunk.lanes)};
  };
  auto mixed = [&] {
    return Vals{chunk.loadLaneByLane(load.getType(), [&](Val lane) {
      return e.load(buffer, {loadOffset(load, chunk.position + lane)});
    })};
  };
  return e.choose(span == lastLane, contiguous,
                  [&] { return e.choose(span == 0, repeated, mixed); })[0];
}

Val Row::gatherLoad(memref::LoadOp load, const Chunk &chunk, Cache &cache) {
  const IndexedBuffer &buffer = nest.indexedBuffers.at(load.getMemRef());
  Val base = e.index(0);
  Val offsets = e.constant(vectorOf(base.type(), chunk.lanes), 0);
  for (auto [index, stride] :
       llvm::zip_equal(load.getIndices(), buffer.strides)) {
    if (analysis.isUniform(index))
      base = scalar(index, chunk.position, uniforms) * stride + base;
    else
      offsets = cache.at(index) * stride + offsets;
  }
  return chunk.gather(buffer.flat, base, offsets);
}

} // namespace mlarr
