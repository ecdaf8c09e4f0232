#include "lowering/gpu/nests/Nest.h"

#include "dialect/ir/Dialect.h"
#include "lowering/cpu/Buffers.h"
#include "lowering/cpu/rows/RowGroup.h"
#include "lowering/gpu/threads/Device.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace mlarr::device {
namespace {

/// The instructions of all lanes of a body. Longer bodies hide the latency of
/// memory without vectors, and would only compile slowly.
constexpr int64_t kMostInstructions = 768;

int64_t instructionsOf(Operation *op) {
  constexpr int64_t kShortFunction = 20, kLongFunction = 150;
  if (op->getNumRegions())
    return kMostInstructions;
  if (op->hasTrait<OpTrait::ConstantLike>())
    return 0;
  if (isa<math::ExpOp, math::LogOp, math::TanhOp, math::ErfOp, math::SqrtOp,
          math::Log1pOp, math::ExpM1Op>(op))
    return kShortFunction * (op->getResult(0).getType().isF64() ? 3 : 1);
  if (isa<math::AbsFOp, math::CopySignOp, math::FloorOp, math::CeilOp,
          math::TruncOp, math::RoundEvenOp>(op))
    return 1;
  if (isa<MathCallOp, arith::RemFOp>(op) ||
      isa<math::MathDialect>(op->getDialect()))
    return kLongFunction;
  return isa<arith::DivSIOp, arith::DivUIOp, arith::RemSIOp, arith::RemUIOp>(op)
             ? kShortFunction
             : 1;
}

const Target &hostTarget() {
  static const Target target = *targetNamed(kHostTarget);
  return target;
}

/// The values of `body` that `wanted` are computed from.
DenseSet<Value> neededFor(ValueRange wanted, Block &body) {
  DenseSet<Value> needed(wanted.begin(), wanted.end());
  for (Operation &op : llvm::reverse(body))
    if (llvm::any_of(op.getResults(),
                     [&](Value result) { return needed.contains(result); }))
      op.walk([&](Operation *inner) {
        needed.insert(inner->operand_begin(), inner->operand_end());
      });
  return needed;
}

} // namespace

Nest::Nest(Emitter &e, linalg::GenericOp op) : LoopNest(e, op, hostTarget()) {}

int64_t Nest::lanes() const {
  int64_t widest = 0, instructions = 0;
  for (auto [buffer, stride] : llvm::zip_equal(buffers, inner().strides))
    if (stride && stride->constant() == 1)
      widest = std::max(widest, itemSizeOf(cast<MemRefType>(buffer.getType())));
  for (Operation &inner : op.getBody()->without_terminator())
    instructions += instructionsOf(&inner);
  int64_t lanes = widest ? kVectorBytes / widest : 1;
  int64_t length = inner().extent.constant().value_or(lanes);
  while (lanes > 1 &&
         (lanes * instructions > kMostInstructions || lanes > length))
    lanes /= 2;
  return lanes;
}

void Nest::requireAlignment(Alignment &alignment,
                            function_ref<bool(unsigned)> isSkipped) const {
  for (auto [operand, buffer] : llvm::enumerate(buffers)) {
    if (!inner().strides[operand] || isStrided(operand) ||
        (isSkipped && isSkipped(operand)))
      continue;
    Vals steps{origins[operand]};
    for (const Loop &loop : ArrayRef(loops).drop_back())
      if (loop.strides[operand])
        steps.push_back(*loop.strides[operand]);
    alignment.require(buffer, steps);
  }
}

Run Nest::run(unsigned operand, ArrayRef<Val> point) const {
  return {buffers[operand], offset(operand, point),
          inner().strides[operand].value_or(e.index(0))};
}

SmallVector<Run> Nest::resultRuns(ArrayRef<Val> point) const {
  SmallVector<Run> runs;
  for (unsigned operand = op.getNumDpsInputs(); operand < buffers.size();
       ++operand)
    runs.push_back(run(operand, point));
  return runs;
}

SmallVector<Vals> Nest::evaluate(ValueRange wanted, ArrayRef<Val> point,
                                 const Chunk &chunk, Supplier supplier) const {
  Block &body = *op.getBody();
  DenseSet<Value> needed = neededFor(wanted, body);
  SmallVector<IRMapping> lanes(chunk.positions.size());
  auto bind = [&](Value argument, ArrayRef<Val> elements) {
    for (auto [lane, element] : llvm::zip_equal(lanes, elements))
      lane.map(argument, element.value());
  };
  SmallVector<Value> loaded;
  SmallVector<Run> runs;
  for (BlockArgument argument : body.getArguments()) {
    if (!needed.contains(argument))
      continue;
    Vals given = supplier ? supplier(argument.getArgNumber()) : Vals();
    if (!given.empty()) {
      bind(argument, given);
      continue;
    }
    loaded.push_back(argument);
    runs.push_back(run(argument.getArgNumber(), point));
  }
  for (auto [argument, elements] : llvm::zip_equal(loaded, chunk.load(runs)))
    bind(argument, elements);

  SmallVector<Vals> results(wanted.size());
  for (auto [lane, last] : llvm::zip_equal(lanes, chunk.positions)) {
    Vals positions(op.getNumLoops() + 1, e.index(0));
    for (auto [position, loop] : llvm::zip_first(point, loops))
      positions[loop.axis] = position;
    positions[inner().axis] = last;
    for (Operation &original : body.without_terminator()) {
      if (auto index = dyn_cast<linalg::IndexOp>(original))
        lane.map(index.getResult(), positions[index.getDim()].value());
      else if (llvm::any_of(original.getResults(),
                            [&](Value v) { return needed.contains(v); }))
        e.builder.clone(original, lane);
    }
    for (auto [result, value] : llvm::zip_equal(results, wanted))
      result.push_back(e(lane.lookupOrDefault(value)));
  }
  return results;
}

SmallVector<linalg::FillOp> fillsOf(linalg::GenericOp op) {
  SmallVector<linalg::FillOp> fills;
  for (Value result : op.getDpsInits())
    for (OpOperand *use : accessesOf(result))
      if (auto fill = dyn_cast<linalg::FillOp>(use->getOwner()))
        fills.push_back(fill);
  if (std::ssize(fills) != op.getNumDpsInits())
    fills.clear();
  return fills;
}

LaneStates::LaneStates(Emitter &e, linalg::GenericOp op, int64_t lanes)
    : e(e), lanes(lanes) {
  Vals identities;
  for (linalg::FillOp fill : fillsOf(op))
    identities.push_back(
        e(fill.value()).to(getElementTypeOrSelf(fill.output())));
  if (!identities.empty())
    accumulator = Accumulator::create(op, identities);
  if (accumulator)
    width = identity().size();
}

// A state that has left its tile has positions of 64 bits.
Vals LaneStates::identity() const {
  return accumulator->leaveTile(accumulator->initial(0), e.index(0));
}

Vals LaneStates::initial() const {
  Vals states, one = identity();
  for (int64_t number = 0; number < lanes; ++number)
    states.append(one);
  return states;
}

Vals LaneStates::lane(ArrayRef<Val> states, int64_t number) const {
  return Vals(states.slice(number * width, width));
}

Vals LaneStates::add(Vals states, Vals elements, Vals positions,
                     Vals isTaken) const {
  Vals next;
  for (int64_t number = 0; number < lanes; ++number) {
    Vals old = lane(states, number);
    Vals sum = accumulator->add(old, {elements[number]}, positions[number]);
    for (auto [after, before] : llvm::zip_equal(sum, old))
      next.push_back(select(isTaken[number], after, before));
  }
  return next;
}

Vals LaneStates::merge(Vals a, Vals b) const {
  Vals merged;
  for (size_t number = 0; number < a.size() / width; ++number)
    merged.append(accumulator->merge(lane(a, number), lane(b, number)));
  return merged;
}

Vals LaneStates::mergeLanes(Vals states) const {
  while (states.size() > width) {
    ArrayRef<Val> all = states;
    size_t half = all.size() / 2;
    states = merge(Vals(all.take_front(half)), Vals(all.drop_front(half)));
  }
  return states;
}

} // namespace mlarr::device
