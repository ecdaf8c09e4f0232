#include "lowering/cpu/generics/Tiling.h"

#include "lowering/cpu/Buffers.h"
#include "lowering/cpu/Tasks.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace mlarr {
namespace {

/// At least 1, whatever the sizes.
Val timesFitting(Val size, Val room) {
  return max(size.emitter().emit<arith::DivUIOp>(room, max(size, 1)), 1);
}

/// Emits no loop for a span that is known to take no step or one.
Vals stepThrough(Span span, int64_t step, Vals carried,
                 function_ref<Vals(Val, Vals)> body) {
  std::optional<int64_t> length = (span.end - span.begin).constant();
  if (length == 0)
    return carried;
  if (length == step)
    return body(span.begin, carried);
  return span.begin.emitter().loop(span.begin, span.end, step, carried, body);
}

} // namespace

Tiling::Tiling(const LoopNest &nest, int64_t innerSize, Val rows)
    : nest(nest), sizes(nest.loops.size()),
      hasElements(nest.e.constant(nest.e.builder.getI1Type(), 1)) {
  sizes.back() = nest.e.index(innerSize);
  for (size_t i = sizes.size() - 1; i-- > 0;) {
    sizes[i] = rows;
    rows = timesFitting(nest.loops[i].extent, rows);
  }
  for (auto [loop, size] : llvm::zip_equal(nest.loops, sizes)) {
    // Within a task there is nothing to share out, and no room for partials.
    if (isInTask(nest.e) && (loop.isReduction || &loop != &nest.inner())) {
      counts.push_back(nest.e.index(1));
      if (!loop.isReduction)
        hasElements = hasElements & (loop.extent > 0);
      continue;
    }
    Val count = ceilDiv(loop.extent, size);
    // An empty reduction still has results to write.
    counts.push_back(loop.isReduction ? max(count, 1) : count);
  }
}

Val Tiling::parts() const {
  Val product = nest.e.index(1);
  for (auto [loop, count] : llvm::zip_equal(nest.loops, counts))
    if (loop.isReduction)
      product = count * product;
  return product;
}

Tile Tiling::tileAt(Val number) const {
  Emitter &e = nest.e;
  Tile tile{SmallVector<Span>(sizes.size()), e.index(0)};
  auto isWhole = [](Val count) { return count.constant() == 1; };
  for (size_t i = sizes.size(); i-- > 0;) {
    const Loop &loop = nest.loops[i];
    if (isWhole(counts[i])) {
      tile.spans[i] = {e.index(0), loop.extent};
      continue;
    }
    Val position = number;
    if (!llvm::all_of(ArrayRef(counts).take_front(i), isWhole)) {
      position = e.emit<arith::RemUIOp>(number, counts[i]);
      number = e.emit<arith::DivUIOp>(number, counts[i]);
    }
    Val begin = position * sizes[i];
    tile.spans[i] = {begin, min(begin + sizes[i], loop.extent)};
    if (loop.isReduction)
      tile.part = position + tile.part * counts[i];
  }
  return tile;
}

void Tiling::forEachTile(function_ref<void(const Tile &)> body) const {
  Emitter &e = nest.e;
  Val count = select(hasElements, productOf(e, counts), 0);
  if (count.constant() == 0)
    return;
  if (nest.inner().extent.constant() == 1)
    return body(tileAt(e.index(0)));
  e.parallel(count, kTaskCost, [&](Val number) { body(tileAt(number)); });
}

Val rowsHolding(int64_t elements, const LoopNest &nest, int64_t innerSize,
                int64_t lanes) {
  // A short row takes as long as a whole vector.
  return timesFitting(max(min(nest.inner().extent, innerSize), lanes),
                      nest.e.index(elements));
}

Vals forEachPoint(ArrayRef<Val> outer, ArrayRef<Span> spans, Vals carried,
                  function_ref<Vals(ArrayRef<Val>, Vals)> body) {
  if (spans.empty())
    return body(outer, carried);
  return stepThrough(spans.front(), 1, carried, [&](Val position, Vals values) {
    Vals positions(outer);
    positions.push_back(position);
    return forEachPoint(positions, spans.drop_front(), values, body);
  });
}

void forEachPoint(ArrayRef<Val> outer, ArrayRef<Span> spans,
                  function_ref<void(ArrayRef<Val>)> body) {
  forEachPoint(outer, spans, {}, [&](ArrayRef<Val> positions, Vals none) {
    body(positions);
    return none;
  });
}

Vals forEachChunk(const LoopNest &nest, const Loop &loop, Span span,
                  int64_t lanes, Vals carried,
                  function_ref<Vals(const Chunk &, Vals)> body) {
  Emitter &e = nest.e;
  int64_t step = std::max<int64_t>(lanes, 1);
  // Only the last tile of a row has a rest.
  Val knownRest = loop.extent & (step - 1);
  Val fullEnd = knownRest.constant() == 0 ? span.end : span.end & -step;
  carried = stepThrough(
      {span.begin, fullEnd}, step, carried, [&](Val position, Vals values) {
        return body(Chunk(nest.target, position, lanes), values);
      });
  if (knownRest.constant() == 0)
    return carried;
  auto partial = [&] {
    Val rest = knownRest.constant() ? knownRest : span.end - fullEnd;
    return body(Chunk(nest.target, fullEnd, lanes, rest), carried);
  };
  return e.choose(fullEnd != span.end, partial, [&] { return carried; });
}

void forEachChunk(const LoopNest &nest, const Loop &loop, Span span,
                  int64_t lanes, function_ref<void(const Chunk &)> body) {
  forEachChunk(nest, loop, span, lanes, {}, [&](const Chunk &chunk, Vals none) {
    body(chunk);
    return none;
  });
}

} // namespace mlarr
