#include "lowering/gpu/threads/Team.h"

using namespace mlir;

namespace mlarr::device {
namespace {

/// Fewer steps do not pay for a member's share of the merging.
constexpr int64_t kStepsPerMember = 4;
/// About as many as an H100 runs at once.
constexpr int64_t kResidentThreads = 1 << 18;
constexpr int64_t kMostParts = 1024;

/// Swaps values with the thread whose number differs in one bit.
using Exchange = function_ref<Vals(Vals)>;

/// A butterfly: `step` runs for each bit of the team, from the lowest. Bits
/// within a warp take shuffles, and the others shared memory.
Vals forEachBit(const Team &team, Vals state,
                function_ref<Vals(Vals, Val mask, Exchange)> step) {
  const ThreadBlock &block = team.block;
  Emitter &e = block.e;
  auto run = [&](Val begin, Val end, function_ref<Vals(Vals, Val)> swap) {
    if ((begin >= end).constant().value_or(0))
      return;
    state = e.loop(begin, end, 1, state, [&](Val bit, Vals old) {
      Val mask = 1 << bit;
      return step(old, mask, [&](Vals values) { return swap(values, mask); });
    });
  };
  Val begin = team.shape.lowBits, end = begin + team.shape.sizeBits;
  run(begin, min(end, kWarpBits), [&](Vals values, Val mask) {
    for (Val &value : values)
      value = block.shuffleXor(value, mask);
    return values;
  });
  run(max(begin, kWarpBits), end, [&](Vals values, Val mask) {
    SmallVector<Value> buffers;
    for (Val value : values)
      e.store(value,
              buffers.emplace_back(block.shared(value.type(), kBlockThreads)),
              {block.thread});
    block.barrier();
    for (auto [value, buffer] : llvm::zip_equal(values, buffers))
      value = e.load(buffer, {block.thread ^ mask});
    block.barrier();
    return values;
  });
  return state;
}

} // namespace

TeamShape TeamShape::along(Val steps) {
  return across(steps.emitter().index(1), steps);
}

TeamShape TeamShape::across(Val columns, Val steps) {
  Val lowBits = min(ceilLog2(columns), kWarpBits);
  return {lowBits,
          min(ceilLog2(ceilDiv(steps, kStepsPerMember)), kBlockBits - lowBits)};
}

TeamShape TeamShape::narrowedFor(Val items) const {
  Val wanted = ceilLog2(ceilDiv(kResidentThreads, max(items, 1)));
  return {lowBits, min(sizeBits, max(kWarpBits - lowBits, wanted))};
}

Val TeamShape::partsFor(Val items, Val steps) const {
  Val wanted = kResidentThreads / (max(items, 1) << sizeBits);
  Val possible = (steps >> sizeBits) / (2 * kStepsPerMember);
  return max(min(min(wanted, possible), kMostParts), 1);
}

Vals Team::merge(Vals state, Combiner combine) const {
  return forEachBit(*this, state, [&](Vals own, Val, Exchange exchange) {
    return combine(own, exchange(own));
  });
}

std::pair<Val, Val> Team::scan(Val value, Val identity,
                               Combiner combine) const {
  Vals result = forEachBit(
      *this, {identity, value}, [&](Vals own, Val mask, Exchange exchange) {
        Vals other = exchange({own[1]});
        Val isLater = (block.thread & mask) != 0;
        Val before = select(isLater, combine(other, {own[0]})[0], own[0]);
        return Vals{before, combine(other, {own[1]})[0]};
      });
  return {result[0], result[1]};
}

void forEachTeam(Emitter &e, StringRef name, Val items, TeamShape shape,
                 function_ref<void(const Team &)> body) {
  Val teams = kBlockThreads >> shape.sizeBits;
  forEachBlock(e, name, ceilDiv(items, teams), kBlockThreads,
               [&](const ThreadBlock &block, Val number) {
                 Val above = block.thread >> shape.lowBits;
                 Val low = block.thread - (above << shape.lowBits);
                 Val item = number * teams +
                            ((above >> shape.sizeBits) << shape.lowBits) + low;
                 body({block, shape, above & (shape.size() - 1),
                       min(item, items - 1), item < items});
               });
}

} // namespace mlarr::device
