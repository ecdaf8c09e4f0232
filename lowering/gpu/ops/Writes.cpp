// Updates and scatters. A scatter sorts its positions, so that one thread has
// all the writes of an element, in their order.

#include "lowering/gpu/ops/Algorithms.h"
#include "lowering/gpu/ops/Ops.h"
#include "lowering/gpu/threads/Launch.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace mlarr::device {
namespace {

/// The most sorted writes that one thread adds up. Those of a position beyond
/// its first segment are added by other threads first.
constexpr int64_t kSegment = 128;

/// A thread's row and column of a scatter.
struct Column {
  Val target(Val position) const {
    return (row * writes.length + position) * writes.columns + column;
  }
  Val value(Val number) const {
    ArrayRef<Val> steps = writes.steps;
    return row.emitter().load(
        writes.values,
        {row * steps[0] + number * steps[1] + column * steps[2]});
  }

  const Scatter &writes;
  Val row, column;
};

void forEachColumn(Emitter &e, StringRef name, const Scatter &writes, Val count,
                   function_ref<void(Column, Val)> body) {
  forEachThread(e, name, {writes.rows, count, writes.columns},
                [&](ArrayRef<Val> at) { body({writes, at[0], at[2]}, at[1]); });
}

class SortedScatter {
public:
  SortedScatter(Emitter &e, const Scatter &writes)
      : e(e), writes(writes), count(writes.count) {
    if (count.constant() != 1)
      sorted = sortRows(e, writes.positions, e.index(1), count, count);
  }

  void overwrite() {
    forEachColumn(e, "scatter", writes, count, [&](Column own, Val place) {
      Val position = positionAt(place), next = min(place + 1, count - 1);
      e.when((next == place) | (positionAt(next) != position), [&] {
        e.store(own.value(numberAt(place)), writes.target,
                {own.target(position)});
      });
    });
  }

  void add() {
    Val later = max(ceilDiv(count, kSegment) - 1, 0);
    Value partials = e.alloc(getElementTypeOrSelf(writes.target),
                             writes.rows * later * writes.columns);
    auto partialAt = [&](Column own, Val number) {
      return (own.row * later + number) * writes.columns + own.column;
    };
    auto startOf = [](Val number) { return (number + 1) * kSegment; };

    forEachColumn(
        e, "scatter_part", writes, later, [&](Column own, Val number) {
          Val start = startOf(number), position = positionAt(start);
          e.when(positionAt(start - 1) == position, [&] {
            Val sum = addRun(own, own.value(numberAt(start)), start + 1,
                             endInSegment(start, position));
            e.store(sum, partials, {partialAt(own, number)});
          });
        });
    forEachColumn(e, "scatter_add", writes, count, [&](Column own, Val place) {
      Val position = positionAt(place);
      e.when((place == 0) | (positionAt(max(place - 1, 0)) != position), [&] {
        Val target = own.target(position), end = endInSegment(place, position);
        Val sum = addRun(own, e.load(writes.target, {target}), place, end);
        Val first = place / kSegment;
        Val last = bisect(first, select(end == startOf(first), later, first),
                          [&](Val number) {
                            return positionAt(startOf(number)) == position;
                          });
        sum = e.loop(first, last, 1, sum, [&](Val number, Vals before) {
          return plus(before[0], e.load(partials, {partialAt(own, number)}));
        })[0];
        e.store(sum, writes.target, {target});
      });
    });
  }

private:
  Val positionAt(Val place) const {
    return (sorted ? e.load(sorted->keys, {sorted->origin + place})
                   : e.load(writes.positions, {place}))
        .to(place.type());
  }
  Val numberAt(Val place) const {
    return sorted ? e.load(sorted->positions, {sorted->origin + place})
                        .to(place.type())
                  : place;
  }

  Val endInSegment(Val place, Val position) const {
    return bisect(place + 1, min(roundUp(place + 1, kSegment), count),
                  [&](Val other) { return positionAt(other) == position; });
  }

  Vals plus(Val a, Val b) const {
    using namespace conversion;
    DType dtype = *writes.adding;
    return {narrow(conversion::add(widen(a, dtype), widen(b, dtype), dtype),
                   dtype)};
  }

  Val addRun(Column own, Val sum, Val begin, Val end) const {
    return e.loop(begin, end, 1, sum, [&](Val place, Vals before) {
      return plus(before[0], own.value(numberAt(place)));
    })[0];
  }

  Emitter &e;
  const Scatter &writes;
  Val count;
  std::optional<SortedRows> sorted;
};

/// Sums of integers are the same in any order.
void addAtomically(Emitter &e, const Scatter &writes) {
  forEachColumn(
      e, "scatter_atomic", writes, writes.count, [&](Column own, Val number) {
        Val position = e.load(writes.positions, {number}).to(number.type());
        Val value = own.value(number), target = own.target(position);
        e.create<memref::AtomicRMWOp>(arith::AtomicRMWKind::addi, value,
                                      writes.target, target.value());
      });
}

} // namespace

void copyRows(Emitter &e, ArrayRef<Val> grid, Run to, Run from,
              ArrayRef<Val> targetSteps, ArrayRef<Val> sourceSteps) {
  int64_t bytes = itemSizeOf(cast<MemRefType>(to.buffer.getType()));
  bool isLong =
      grid.back().constant().value_or(kVectorBytes) * bytes >= kVectorBytes;
  Alignment alignment(e, isLong && isUnit(to.step) ? kVectorBytes / bytes : 1);
  for (auto [run, steps] :
       {std::pair(to, targetSteps), std::pair(from, sourceSteps)})
    if (isUnit(run.step)) {
      Vals starts(steps);
      starts.push_back(run.offset);
      alignment.require(run.buffer, starts);
    }
  Chunks chunks(grid.back(), alignment);
  Vals threads(grid);
  threads.back() = chunks.count;
  forEachThread(e, "copy", threads, [&](ArrayRef<Val> at) {
    for (auto [position, targetStep, sourceStep] :
         llvm::zip_equal(at.drop_back(), targetSteps, sourceSteps)) {
      to.offset = position * targetStep + to.offset;
      from.offset = position * sourceStep + from.offset;
    }
    Chunk chunk = chunks[at.back()];
    chunk.store(chunk.load(from), to);
  });
}

void scatter(Emitter &e, const Scatter &writes) {
  if (!writes.adding)
    SortedScatter(e, writes).overwrite();
  else if (!isFloat(*writes.adding) && itemSize(*writes.adding) >= 4)
    addAtomically(e, writes);
  else
    SortedScatter(e, writes).add();
}

} // namespace mlarr::device
