// A reduction is tiled like an elementwise op. Where several tiles reduce into
// the same results, each stores its states, and the calling thread then merges
// them in a fixed order.

#include "lowering/cpu/Buffers.h"
#include "lowering/cpu/generics/Accumulator.h"
#include "lowering/cpu/generics/Row.h"
#include "lowering/cpu/generics/Schedules.h"
#include "lowering/cpu/generics/Tiling.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace mlarr {
namespace {

/// The columns of a tile that reduces across rows; their states fit in L1.
constexpr int64_t kColumnsPerTile = 1024;
/// Storing and merging a column's state takes as long as adding several rows,
/// so such a tile has at least this many, and a large reduction has taller
/// tiles rather than more than `kEnoughTiles`.
constexpr int64_t kMinRowsPerTile = 256;
constexpr int64_t kEnoughTiles = 64;
/// The rows that such a tile reads side by side; as many as L1 has ways.
constexpr int64_t kRowsPerPass = 8;
/// A body that computes so many positions takes one row at a time instead.
constexpr unsigned kManyReads = 4;
/// Keeps the states of one column out of each other's cache sets.
constexpr int64_t kStateSlack = 40;
/// A body up to this cost waits for the latency of a single accumulator.
constexpr int64_t kLatencyBoundCost = 8;

/// The fill of `buffer` among the ops directly before `op`, or null.
linalg::FillOp findFill(Operation *op, Value buffer) {
  while ((op = op->getPrevNode())) {
    auto fill = dyn_cast<linalg::FillOp>(op);
    if (fill && stripDenseViews(fill.output()) == stripDenseViews(buffer))
      return fill;
    if (!fill && !isa<memref::AllocOp>(op) && !isMemoryEffectFree(op))
      break;
  }
  return {};
}

Val positionIn(Span span, Val position) {
  return (position - span.begin).to(position.emitter().builder.getI32Type());
}

/// Merges the lanes of a state into one. Vectors keep a few lanes to the end,
/// because a choice between scalar floats would be an unpredictable branch.
Vals mergeLanes(const Accumulator &accumulator, Vals state) {
  constexpr int64_t kFewestLanes = 2;
  if (!state[0].lanes())
    return state;
  for (int64_t half = state[0].lanes() / 2; half > 0; half /= 2) {
    auto part = [&](int64_t first) {
      return llvm::map_to_vector(state, [&](Val v) {
        return shuffle(v, std::max(half, kFewestLanes), [&](int64_t lane) {
          return (first + lane) % (2 * half);
        });
      });
    };
    Vals low = part(0), high = part(half);
    state = accumulator.merge(low, high);
  }
  return llvm::map_to_vector(state, [](Val v) { return v.lane(0); });
}

int64_t chooseLanes(const LoopNest &nest, const LaneAnalysis &analysis) {
  int64_t lanes = analysis.lanes;
  std::optional<int64_t> length = nest.inner().extent.constant();
  bool waits = analysis.cost() <= kLatencyBoundCost || analysis.hasLongChains();
  bool isLong = !length || *length >= 4 * lanes;
  // Several sums do not wait for each other.
  waits &=
      nest.op.getNumDpsInits() == 1 || nest.op->hasAttr("mlarr.arg_reduce");
  return waits && isLong && lanes <= 16 ? 2 * lanes : lanes;
}

class Reduction {
public:
  Reduction(const LoopNest &nest, const Accumulator &accumulator)
      : e(nest.e), nest(nest), accumulator(accumulator), analysis(nest),
        lanes(chooseLanes(nest, analysis)),
        firstResult(nest.op.getNumDpsInputs()),
        parallelDepth(llvm::count_if(
            ArrayRef(nest.loops).drop_back(),
            [](const Loop &loop) { return !loop.isReduction; })) {}

  void emit() {
    resultCount = e.dim(nest.buffers[firstResult], 0);
    Tiling tiling = chooseTiling();
    Val parts = tiling.parts();
    isSplit = parts > 1;
    if (isSplit.constant() != 0)
      for (Val state : noTiles())
        partials.push_back(
            e.alloc(state.type(), select(isSplit, parts * resultCount, 0)));

    tiling.forEachTile([&](const Tile &tile) {
      ArrayRef<Span> spans = tile.spans;
      forEachPoint({}, spans.take_front(parallelDepth), [&](ArrayRef<Val> at) {
        if (nest.inner().isReduction)
          reduceAlongRows(at, spans.drop_front(parallelDepth), tile.part);
        else
          reduceAcrossRows(at, spans.drop_front(parallelDepth), tile.part);
      });
    });

    e.when(isSplit, [&] { mergeParts(parts); });
    for (Value buffer : partials)
      e.create<memref::DeallocOp>(buffer);
  }

private:
  Tiling chooseTiling() const {
    int64_t elements = analysis.elementsPerTask();
    if (nest.inner().isReduction)
      // Merging the lanes costs each row about as much as four more steps.
      return {nest, elements,
              rowsHolding(elements, nest, elements, 4 * analysis.lanes)};
    Val rows = rowsHolding(elements, nest, kColumnsPerTile, analysis.lanes);
    Val total = productOf(e, nest.extents());
    Val columns = max(min(nest.inner().extent, kColumnsPerTile), 1);
    rows = max(rows, total / (columns * kEnoughTiles));
    // Positions within a tile have 32 bits.
    return {nest, kColumnsPerTile, min(max(rows, kMinRowsPerTile), INT32_MAX)};
  }

  /// The innermost loop reduces, so states stay in registers.
  void reduceAlongRows(ArrayRef<Val> at, ArrayRef<Span> spans, Val part) {
    auto addRow = [&](ArrayRef<Val> outer, Vals state) {
      Row row(nest, analysis, outer);
      return forEachChunk(
          nest, nest.inner(), spans.back(), lanes, state,
          [&](const Chunk &chunk, Vals old) {
            Vals elements = row.evaluate(accumulator.elements, chunk);
            Val position = positionIn(spans.back(), chunk.position);
            if (lanes)
              position = position + e.iota(position.type(), lanes);
            for (auto [element, identity] :
                 llvm::zip(elements, accumulator.identities))
              element = chunk.masked(element, identity);
            return accumulator.add(old, elements, position);
          });
    };
    Vals initial = accumulator.initial(lanes);
    auto addRows = [&] {
      return forEachPoint(at, spans.drop_back(), initial, addRow);
    };
    // Indices need only be in bounds where the row has elements.
    Vals state = nest.indexedBuffers.empty()
                     ? addRows()
                     : e.choose(nest.inner().extent > 0, addRows,
                                [&] { return initial; });
    state = mergeLanes(accumulator, state);
    deliver(accumulator.leaveTile(state, spans.back().begin), resultOffsets(at),
            part, oneElement());
  }

  /// The innermost loop is parallel, so each column has a state on the stack.
  void reduceAcrossRows(ArrayRef<Val> at, ArrayRef<Span> spans, Val part) {
    Span columns = spans.back();
    Vals initial = accumulator.initial(lanes);
    SmallVector<Value> states;
    for (Val state : initial)
      states.push_back(allocateOnStack(e, state.elementType(),
                                       kColumnsPerTile + kStateSlack));
    e.loop(0, columns.end - columns.begin, std::max<int64_t>(lanes, 1),
           [&](Val column) { store(initial, states, column); });

    // Without a reduced loop there is a single row.
    bool hasRows = spans.size() > 1;
    Span allRows =
        hasRows ? spans.drop_back().back() : Span{e.index(0), e.index(1)};
    auto update = [&](function_ref<Vals(const Chunk &, Vals)> next) {
      forEachChunk(nest, nest.inner(), columns, lanes, [&](const Chunk &chunk) {
        Val column = chunk.position - columns.begin;
        store(next(chunk, load(states, column, lanes)), states, column);
      });
    };
    auto add = [&](Row &row, Val position, const Chunk &chunk, Vals state) {
      return accumulator.add(state, row.evaluate(accumulator.elements, chunk),
                             positionIn(allRows, position));
    };
    if (!hasRows ||
        llvm::hasNItemsOrMore(nest.op.getBody()->getOps<memref::LoadOp>(),
                              kManyReads)) {
      forEachPoint(at, spans.drop_back(), [&](ArrayRef<Val> outer) {
        Row row(nest, analysis, outer);
        update([&](const Chunk &chunk, Vals state) {
          return add(row, hasRows ? outer.back() : allRows.begin, chunk, state);
        });
      });
    } else {
      // The processor does not foresee reads in this order.
      LoopNest fetching = nest;
      for (unsigned input = 0; input < firstResult; ++input)
        if (std::optional<Val> step = nest.rowStride(input))
          fetching.prefetches.push_back({input, *step * (2 * kRowsPerPass)});
      // Adds a few rows to the states for each time that it loads them.
      forEachPoint(at, spans.drop_back(2), [&](ArrayRef<Val> outer) {
        e.loop(allRows.begin, allRows.end, kRowsPerPass, [&](Val first) {
          Span rows{first, min(first + kRowsPerPass, allRows.end)};
          update([&](const Chunk &chunk, Vals loaded) {
            return forEachPoint(
                outer, rows, loaded, [&](ArrayRef<Val> position, Vals state) {
                  Row row(fetching, analysis, position);
                  return add(row, position.back(), chunk, state);
                });
          });
        });
      });
    }

    Vals starts = resultOffsets(at);
    bool isStrided =
        llvm::any_of(llvm::seq<unsigned>(firstResult, nest.buffers.size()),
                     [&](unsigned result) { return nest.isStrided(result); });
    forEachChunk(nest, nest.inner(), columns, isStrided ? 0 : analysis.lanes,
                 [&](const Chunk &chunk) {
                   Vals offsets = starts;
                   for (auto [number, offset] : llvm::enumerate(offsets))
                     if (std::optional<Val> step =
                             nest.inner().strides[firstResult + number])
                       offset = chunk.position * *step + offset;
                   Vals state = load(states, chunk.position - columns.begin,
                                     chunk.lanes);
                   deliver(accumulator.leaveTile(state, allRows.begin), offsets,
                           part, chunk);
                 });
  }

  /// In a tile of rows, one result may be scratch memory and another a subview.
  Vals resultOffsets(ArrayRef<Val> at) const {
    Vals offsets;
    for (unsigned result = firstResult; result < nest.buffers.size(); ++result)
      offsets.push_back(nest.offset(result, at));
    return offsets;
  }

  Vals noTiles() const {
    return accumulator.leaveTile(accumulator.initial(0), e.index(0));
  }

  /// Takes a tile's state for the results at `offsets`. Only a reduction with
  /// whole buffers is split, so its offsets are equal.
  void deliver(Vals state, ArrayRef<Val> offsets, Val part,
               const Chunk &chunk) {
    auto storePartials = [&] {
      for (auto [value, buffer] : llvm::zip_equal(state, partials))
        chunk.store(value, buffer, part * resultCount + offsets[0]);
    };
    e.when(isSplit, storePartials,
           [&] { storeResults(state, offsets, chunk); });
  }

  Chunk oneElement() const { return {nest.target, e.index(0), 0}; }

  void mergeParts(Val parts) {
    forEachPoint({}, Span{e.index(0), resultCount}, [&](ArrayRef<Val> result) {
      Vals merged = e.loop(0, parts, 1, noTiles(), [&](Val part, Vals state) {
        return accumulator.merge(
            state, load(partials, part * resultCount + result[0]));
      });
      storeResults(merged, Vals(nest.op.getNumDpsInits(), result[0]),
                   oneElement());
    });
  }

  void storeResults(Vals state, ArrayRef<Val> offsets, const Chunk &chunk) {
    for (auto [value, buffer, offset] : llvm::zip_equal(
             accumulator.finish(state),
             ArrayRef(nest.buffers).drop_front(firstResult), offsets))
      chunk.store(value, buffer, offset);
  }

  Vals load(ArrayRef<Value> buffers, Val offset, int64_t lanes = 0) {
    Chunk whole(nest.target, offset, lanes);
    return llvm::map_to_vector(
        buffers, [&](Value buffer) { return whole.load(buffer, offset); });
  }

  void store(ArrayRef<Val> values, ArrayRef<Value> buffers, Val offset) {
    for (auto [value, buffer] : llvm::zip_equal(values, buffers))
      e.store(value, buffer, {offset});
  }

  Emitter &e;
  const LoopNest &nest;
  const Accumulator &accumulator;
  LaneAnalysis analysis;
  int64_t lanes;
  unsigned firstResult;
  /// How many of the outermost loops are parallel.
  size_t parallelDepth;
  Val resultCount, isSplit;
  /// For each part of the state, its value by tile and result.
  SmallVector<Value> partials;
};

} // namespace

void emitReduction(LoopNest &nest) {
  SmallVector<linalg::FillOp> fills;
  Vals identities;
  for (Value result : nest.op.getDpsInits()) {
    if (!fills.emplace_back(findFill(nest.op, result)))
      return emitSequential(nest);
    identities.push_back(
        nest.e(fills.back().value()).to(getElementTypeOrSelf(result)));
  }
  std::unique_ptr<Accumulator> accumulator =
      Accumulator::create(nest.op, identities);
  if (!accumulator)
    return emitSequential(nest);

  std::stable_partition(nest.loops.begin(), nest.loops.end() - 1,
                        [](const Loop &loop) { return !loop.isReduction; });
  Reduction(nest, *accumulator).emit();
  for (linalg::FillOp fill : fills)
    fill.erase();
}

} // namespace mlarr
