// A team of threads computes each result, or each chunk of results if the
// innermost loop is not reduced. Where that leaves the GPU idle, several teams
// store partial states and a second launch merges them. Nothing is atomic, so
// the order of the terms is the same in every run.

#include "lowering/cpu/Buffers.h"
#include "lowering/gpu/nests/Nest.h"
#include "lowering/gpu/threads/Team.h"

using namespace mlir;

namespace mlarr::device {
namespace {

/// Each lane has a state in registers; across rows, also in shared memory.
constexpr int64_t kMostLanesAlong = 8, kMostLanesAcross = 4;

class TeamReduction {
public:
  TeamReduction(const Nest &nest, const LaneStates &states,
                const Alignment &alignment)
      : e(nest.e), nest(nest), states(states),
        chunks(nest.inner().extent, alignment),
        firstResult(nest.op.getNumDpsInputs()),
        resultCount(e.dim(nest.buffers[firstResult], 0)) {
    for (const Loop &loop : nest.loops)
      (loop.isReduction ? reduced : kept)
          .push_back(&loop == &nest.inner() ? chunks.count : loop.extent);
  }

  void emit() {
    Val items = productOf(e, kept), steps = productOf(e, reduced);
    TeamShape shape = nest.inner().isReduction
                          ? TeamShape::along(steps)
                          : TeamShape::across(chunks.count, steps);
    shape = shape.narrowedFor(items);
    parts = shape.partsFor(items, steps);
    isSplit = parts > 1;
    if (isSplit.constant() != 0)
      for (Val part : states.identity())
        partials.push_back(
            e.alloc(part.type(), select(isSplit, parts * resultCount, 0)));

    forEachTeam(e, "reduce", parts * items, shape, [&](const Team &team) {
      Vals at = unravel(team.item, {parts, items});
      reduce(team, at[0], unravel(at[1], kept), steps);
    });
    e.when(isSplit, [&] { mergeParts(); });
    for (Value buffer : partials)
      e.create<memref::DeallocOp>(buffer);
  }

private:
  /// A position for each loop; the last is the number of a chunk.
  Vals interleave(ArrayRef<Val> item, ArrayRef<Val> step) const {
    Vals point;
    for (const Loop &loop : nest.loops) {
      ArrayRef<Val> &source = loop.isReduction ? step : item;
      point.push_back(source.front());
      source = source.drop_front();
    }
    return point;
  }

  void reduce(const Team &team, Val part, ArrayRef<Val> item, Val steps) {
    bool isAlong = nest.inner().isReduction;
    Val size = team.shape.size();
    auto addChunk = [&](Val step, Vals old) {
      Vals point = interleave(item, unravel(step, reduced));
      Chunk chunk = chunks[point.pop_back_val()];
      Vals elements = nest.evaluate(states.element(), point, chunk)[0];
      if (isAlong)
        return states.add(old, elements, chunk.positions, chunk.isInRow);
      // Lanes past the end are never stored.
      return states.add(old, elements, Vals(chunks.lanes, step),
                        Vals(chunks.lanes, chunk.isInRow[0]));
    };
    Vals totals =
        e.loop(part * size + team.member, select(team.isActive, steps, 0),
               parts * size, states.initial(), addChunk);
    totals = team.merge(isAlong ? states.mergeLanes(totals) : totals,
                        [&](Vals a, Vals b) { return states.merge(a, b); });

    e.when(team.isActive & (team.member == 0), [&] {
      Vals point = interleave(item, Vals(reduced.size(), e.index(0)));
      Val last = point.pop_back_val();
      Chunk chunk = isAlong ? Chunk::single(last) : chunks[last];
      Run run = nest.run(firstResult, point);
      for (size_t lane = 0; lane < chunk.positions.size(); ++lane)
        e.when(chunk.isInRow[lane], [&] {
          deliver(states.lane(totals, lane),
                  chunk.positions[lane] * run.step + run.offset, part);
        });
    });
  }

  void deliver(Vals state, Val offset, Val part) {
    e.when(
        isSplit, [&] { store(state, partials, part * resultCount + offset); },
        [&] { storeResults(state, offset); });
  }

  void mergeParts() {
    auto merge = [&](Vals a, Vals b) { return states.merge(a, b); };
    TeamShape shape = TeamShape::across(resultCount, parts);
    forEachTeam(e, "merge", resultCount, shape, [&](const Team &team) {
      auto addPart = [&](Val part, Vals state) {
        return merge(state, llvm::map_to_vector(partials, [&](Value buffer) {
                       return e.load(buffer, {part * resultCount + team.item});
                     }));
      };
      Vals total = team.merge(
          e.loop(team.member, parts, shape.size(), states.identity(), addPart),
          merge);
      e.when(team.isActive & (team.member == 0),
             [&] { storeResults(total, team.item); });
    });
  }

  void storeResults(Vals state, Val offset) {
    store(states.finish(state), ArrayRef(nest.buffers).drop_front(firstResult),
          offset);
  }

  void store(ArrayRef<Val> values, ArrayRef<Value> buffers, Val offset) {
    for (auto [value, buffer] : llvm::zip_equal(values, buffers))
      e.store(value, buffer, {offset});
  }

  Emitter &e;
  const Nest &nest;
  const LaneStates &states;
  Chunks chunks;
  unsigned firstResult;
  Val resultCount, parts, isSplit;
  /// The extents of the loops of either kind, the innermost in chunks.
  Vals kept, reduced;
  /// For each value of a state, its buffer by part and result.
  SmallVector<Value> partials;
};

} // namespace

LogicalResult launchReduction(const Nest &nest) {
  Alignment alignment(nest.e, std::min(nest.lanes(), nest.inner().isReduction
                                                         ? kMostLanesAlong
                                                         : kMostLanesAcross));
  LaneStates states(nest.e, nest.op, alignment.lanes);
  if (!states)
    return nest.op.emitError("a reduction on a GPU must start from a fill and "
                             "combine with a commutative op");
  nest.requireAlignment(alignment);
  TeamReduction(nest, states, alignment).emit();
  for (linalg::FillOp fill : fillsOf(nest.op))
    fill.erase();
  return success();
}

} // namespace mlarr::device
