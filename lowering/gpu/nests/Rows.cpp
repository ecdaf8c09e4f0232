// Softmax and the norms as one launch, in which a team takes a row through the
// whole chain of nests. What a row reduces to stays in registers. Elements are
// computed again by each pass that needs them, from inputs that the first pass
// left in the cache, so only the results are written.

#include "lowering/cpu/Buffers.h"
#include "lowering/cpu/rows/RowGroup.h"
#include "lowering/gpu/nests/Nest.h"
#include "lowering/gpu/threads/Team.h"

using namespace mlir;

namespace mlarr::device {
namespace {

/// Each pass repeats the nests before it.
constexpr size_t kMostNests = 12;
constexpr int64_t kMostRowLanes = 8;
/// With fewer rows that are longer, each nest by itself fills the GPU better.
constexpr int64_t kEnoughRows = 64, kLongRow = 1 << 14;

/// A nest whose loops are those that count rows, then one along the row.
struct RowNest : Nest {
  RowNest(Emitter &e, const RowOp &member) : Nest(e, member.op) {
    auto loopAlong = [&](unsigned axis) {
      Loop loop{axis < op.getNumLoops() ? member.extents[axis] : e.index(1),
                false,
                axis,
                {}};
      for (OpOperand &operand : op->getOpOperands()) {
        auto place = op.getMatchingIndexingMap(&operand).getResultPosition(
            e.builder.getAffineDimExpr(axis));
        loop.strides.emplace_back();
        if (place)
          loop.strides.back() = Placement(e, operand.get()).strides[*place];
      }
      return loop;
    };
    loops.clear();
    for (unsigned axis = 0; axis < op.getNumLoops(); ++axis) {
      if (member.extents[axis].constant() == 1)
        continue;
      Loop loop = loopAlong(axis);
      if (loops.size() > member.rowLoops.size() &&
          canMerge(loops.back().axis, axis))
        loop.extent = loops.pop_back_val().extent * loop.extent;
      loops.push_back(loop);
    }
    columnLoops = loops.size() - member.rowLoops.size();
    if (!columnLoops)
      loops.push_back(loopAlong(op.getNumLoops()));
  }

  bool reduces() const { return op.getNumReductionLoops(); }
  /// Whether it has one result for each row.
  bool isNarrow() const { return reduces() || !columnLoops; }
  Vals rowGrid() const { return Vals(ArrayRef<Val>(extents()).drop_back()); }

  size_t columnLoops;

private:
  /// Whether `inner` directly follows `outer` in each operand that has either.
  bool canMerge(unsigned outer, unsigned inner) const {
    auto areAdjacent = [&](AffineMap map) {
      auto first = map.getResultPosition(e.builder.getAffineDimExpr(outer));
      auto second = map.getResultPosition(e.builder.getAffineDimExpr(inner));
      return first ? second == *first + 1 : !second;
    };
    return !op.hasIndexSemantics() &&
           llvm::all_of(op.getIndexingMapsArray(), areAdjacent);
  }
};

class RowChain {
public:
  RowChain(Emitter &e, const RowGroup &group) : e(e) {
    for (const RowOp &member : group.ops) {
      for (auto [number, result] :
           llvm::enumerate(linalg::GenericOp(member.op).getDpsInits()))
        sources[stripDenseViews(result)] = {nests.size(), number};
      nests.emplace_back(e, member);
      members.insert(member.op);
    }
  }

  bool isSupported() const {
    for (const RowNest &nest : nests) {
      if (nest.columnLoops > 1 ||
          (nest.reduces() && !LaneStates(e, nest.op, 1)))
        return false;
      for (unsigned input = 0; input < nest.op.getNumDpsInputs(); ++input)
        if (std::optional<Source> source = sourceOf(nest, input);
            source && !nests[source->nest].isNarrow() &&
            (!nest.inner().strides[input] || nest.isStrided(input)))
          return false;
    }
    return nests.size() <= kMostNests;
  }

  Val isWorthwhile() const {
    Val width = e.index(1);
    for (const RowNest &nest : nests)
      width = max(width, nest.inner().extent);
    return (rows() >= kEnoughRows) | (width <= kLongRow);
  }

  void launch() {
    int64_t lanes = kMostRowLanes;
    for (const RowNest &nest : nests)
      if (nest.columnLoops)
        lanes = std::min(lanes, nest.lanes());
    Alignment alignment(e, lanes);
    for (const RowNest &nest : nests)
      nest.requireAlignment(alignment, [&](unsigned operand) {
        return sourceOf(nest, operand) &&
               !isNeededOutside(nest.op->getOperand(operand));
      });
    Val steps = e.index(1);
    for (const RowNest &nest : nests)
      steps =
          max(steps, chunks.emplace_back(nest.inner().extent, alignment).count);

    forEachTeam(e, "rows", rows(), TeamShape::along(steps),
                [&](const Team &team) {
                  for (const RowNest &nest : nests)
                    points.push_back(unravel(team.item, nest.rowGrid()));
                  for (size_t number = 0; number < nests.size(); ++number)
                    totals.push_back(runPass(team, number));
                });
  }

private:
  struct Source {
    size_t nest, result;
  };
  /// The results of the nests that were computed for a chunk.
  using Computed = SmallVector<SmallVector<Vals>>;

  Val rows() const { return productOf(e, nests.back().rowGrid()); }

  std::optional<Source> sourceOf(const RowNest &nest, unsigned input) const {
    auto found = sources.find(stripDenseViews(nest.op->getOperand(input)));
    return found == sources.end() ? std::nullopt : std::optional(found->second);
  }

  bool isNeededOutside(Value result) const {
    return llvm::any_of(accessesOf(result), [&](OpOperand *use) {
      return !members.contains(use->getOwner()) &&
             !isa<linalg::FillOp>(use->getOwner());
    });
  }

  SmallVector<Vals> evaluate(size_t number, ValueRange wanted,
                             const Chunk &chunk, Computed &computed) const {
    const RowNest &nest = nests[number];
    return nest.evaluate(wanted, points[number], chunk, [&](unsigned input) {
      std::optional<Source> source = sourceOf(nest, input);
      if (!source)
        return Vals();
      auto [producer, result] = *source;
      if (nests[producer].isNarrow())
        return Vals(chunk.positions.size(), totals[producer][result]);
      if (computed[producer].empty())
        computed[producer] =
            evaluate(producer, nests[producer].yielded(), chunk, computed);
      return computed[producer][result];
    });
  }

  void storeResults(size_t number, ArrayRef<Vals> values, const Chunk &chunk) {
    const RowNest &nest = nests[number];
    SmallVector<Vals> kept;
    SmallVector<Run> runs;
    for (auto [result, lanes, run] : llvm::zip_equal(
             nest.op.getDpsInits(), values, nest.resultRuns(points[number])))
      if (isNeededOutside(result)) {
        kept.push_back(lanes);
        runs.push_back(run);
      }
    chunk.store(kept, runs);
  }

  /// Returns the results of a narrow nest.
  Vals runPass(const Team &team, size_t number) {
    const RowNest &nest = nests[number];
    auto compute = [&](ValueRange wanted, const Chunk &chunk) {
      Computed computed(nests.size());
      return evaluate(number, wanted, chunk, computed);
    };
    bool isStored = llvm::any_of(nest.op.getDpsInits(), [&](Value result) {
      return isNeededOutside(result);
    });
    Val end = select(team.isActive, chunks[number].count, 0);
    if (!nest.isNarrow()) {
      if (isStored)
        e.loop(team.member, end, team.shape.size(), [&](Val step) {
          Chunk chunk = chunks[number][step];
          storeResults(number, compute(nest.yielded(), chunk), chunk);
        });
      return {};
    }

    Chunk first = Chunk::single(e.index(0));
    Vals results;
    if (nest.reduces()) {
      LaneStates states(e, nest.op, chunks[number].lanes);
      Vals own =
          e.loop(team.member, end, team.shape.size(), states.initial(),
                 [&](Val step, Vals old) {
                   Chunk chunk = chunks[number][step];
                   return states.add(old, compute(states.element(), chunk)[0],
                                     chunk.positions, chunk.isInRow);
                 });
      results =
          states.finish(team.merge(states.mergeLanes(own), [&](Vals a, Vals b) {
            return states.merge(a, b);
          }));
    } else {
      for (const Vals &lanes : compute(nest.yielded(), first))
        results.push_back(lanes[0]);
    }
    if (isStored)
      e.when(team.isActive & (team.member == 0), [&] {
        storeResults(
            number, llvm::map_to_vector(results, [](Val x) { return Vals{x}; }),
            first);
      });
    return results;
  }

  Emitter &e;
  std::vector<RowNest> nests;
  DenseSet<Operation *> members;
  /// The nest that writes each buffer.
  DenseMap<Value, Source> sources;
  // For each nest:
  std::vector<Chunks> chunks;
  SmallVector<Vals> points, totals;
};

} // namespace

SmallVector<Operation *> launchRows(linalg::GenericOp root) {
  OpBuilder builder(root);
  Emitter e(builder, root.getLoc());
  std::optional<RowGroup> group = findRowGroup(e, root);
  if (!group)
    return {};
  RowChain chain(e, *group);
  Val isWorthwhile = chain.isWorthwhile();
  if (!chain.isSupported() || isWorthwhile.constant() == 0)
    return {};

  SmallVector<Operation *> taken, originals;
  for (const RowOp &member : group->ops) {
    if (linalg::GenericOp(member.op).getNumReductionLoops())
      llvm::append_range(originals, fillsOf(member.op));
    originals.push_back(taken.emplace_back(member.op));
  }
  e.when(
      isWorthwhile, [&] { chain.launch(); },
      [&] {
        for (Operation *op : std::exchange(originals, {}))
          op->moveBefore(builder.getBlock()->getTerminator());
      });
  for (Operation *op : originals)
    op->erase();
  return taken;
}

} // namespace mlarr::device
