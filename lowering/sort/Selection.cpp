// Selection with a heap of the best keys so far, the worst on top. A first pass
// bounds the keys that can win, so few enter the heap, in whatever order they
// come, and the others are passed over a vector at a time.

#include "lowering/linalg/conversion/Loops.h"
#include "lowering/linalg/conversion/SortKeys.h"
#include "lowering/sort/MergeSort.h"
#include "lowering/sort/Networks.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace mlarr::sorting {
namespace {

using conversion::bitLength;

/// Sorting the whole row is quicker unless it is this many times as long as the
/// selection.
constexpr int64_t kLeastRatio = 32;
/// The position of a place in the heap that no key has taken yet.
constexpr int64_t kVacant = INT64_MAX;

struct Entry {
  Val key, position;

  Val follows(Entry other) const {
    return (key > other.key) |
           ((key == other.key) & (position > other.position));
  }
};

Entry choose(Val condition, Entry a, Entry b) {
  return {select(condition, a.key, b.key),
          select(condition, a.position, b.position)};
}

struct Heap {
  Emitter &e;
  Value keys, positions;

  Entry at(Val slot) const {
    Val key = e.load(keys, {slot});
    return {key, e.load(positions, {slot})};
  }
  void put(Entry entry, Val slot) const {
    e.store(entry.key, keys, {slot});
    e.store(entry.position, positions, {slot});
  }

  /// Puts `entry` into the subtree under `root`, in place of the root.
  void sink(Entry entry, Val root, Val size) const {
    Val last = size - 1;
    Val levels = bitLength(size) - bitLength(root + 1);
    Val hole = e.loop(0, levels, 1, root, [&](Val, Vals holes) {
      Val left = holes[0] * 2 + 1, right = min(left + 1, last);
      Entry first = at(min(left, last)), second = at(right);
      Val takesRight = second.follows(first);
      Entry child = choose(takesRight, second, first);
      // Once the hole has stopped, what is put there is overwritten below.
      put(child, holes[0]);
      Val moves = (left < size) & child.follows(entry);
      return Vals{select(moves, select(takesRight, right, left), holes[0])};
    })[0];
    put(entry, hole);
  }
};

/// A key that at least `count` of the row's keys do not exceed: the one of that
/// rank among the least keys of twice as many groups.
Val boundOf(Emitter &e, Val keys, Val start, Val length, Val count) {
  Type key = keys.elementType();
  Val groups = roundUp(count * 2, tileOf(key));
  Val minima = allocateItems(key, groups);
  e.loop(0, groups, tileOf(key), [&](Val group) {
    Val first = start + group, end = start + length - tileOf(key) + 1;
    Vals least = e.loop(first + groups, end, groups, loadTile(keys, first),
                        [&](Val position, Vals old) {
                          Vals next = loadTile(keys, position);
                          for (auto [a, b] : llvm::zip_equal(next, old))
                            a = min(a, b);
                          return next;
                        });
    storeTile(least, minima, group);
  });
  return e.load(minima, {sortItems(minima, groups) + count - 1});
}

void selectRow(Emitter &e, Val keys, Val result, Val row, Val length,
               Val count) {
  Type i64 = result.elementType();
  Val start = row * length, top = e.index(0);
  Heap heap{e, e.alloc(keys.elementType(), count), e.alloc(i64, count)};
  Entry vacant{boundOf(e, keys, start, length, count),
               e.constant(i64, kVacant)};
  e.loop(0, count, 1, [&](Val slot) { heap.put(vacant, slot); });

  auto offer = [&](Val position) {
    Entry entry{e.load(keys, {start + position}), position.to(i64)};
    e.when(heap.at(top).follows(entry), [&] { heap.sink(entry, top, count); });
  };
  constexpr int64_t kLanes = 32;
  Val whole = roundDown(length, kLanes);
  e.loop(0, whole, kLanes, [&](Val first) {
    Val chunk = e.loadVector(keys, {start + first}, kLanes);
    Entry worst = heap.at(top);
    Val hopefuls = e.choose(
        worst.position == kVacant,
        [&] { return Vals{laneBits(chunk <= worst.key)}; },
        [&] { return Vals{laneBits(chunk < worst.key)}; })[0];
    Val number = e.emit<math::CtPopOp>(hopefuls.value()).to(first.type());
    e.loop(0, number, 1, hopefuls, [&](Val, Vals left) {
      offer(
          first +
          e.emit<math::CountTrailingZerosOp>(left[0].value()).to(first.type()));
      return Vals{left[0] & (left[0] - 1)};
    });
  });
  e.loop(whole, length, 1, offer);

  e.loop(0, count, 1, [&](Val step) {
    Val slot = count - 1 - step;
    e.store(heap.at(top).position, result, {row * count + slot});
    heap.sink(heap.at(slot), top, slot);
  });
}

void selectBySorting(Emitter &e, Val keys, Val result, Val rows, Val length,
                     Val count) {
  Val order = e.alloc(result.elementType(), rows * length);
  callRoutine(e, kSortPositions, {keys, order, rows, length});
  conversion::forEachStrip(e, rows, count, e.index(1), [&](auto strip) {
    e.loop(strip.first, strip.first + strip.width, 1, [&](Val slot) {
      e.store(e.load(order, {strip.row * length + slot}), result,
              {strip.row * count + slot});
    });
  });
  e.create<memref::DeallocOp>(order);
}

} // namespace

void defineSelection(Emitter &e, Type key) {
  Type i64 = e.builder.getI64Type();
  defineRoutine(e, kFirstPositions, {key, i64}, 3, [&](Vals in) {
    Val keys = in[0], result = in[1], length = in[3], count = in[4];
    // An empty heap has no top to compare with.
    Val rows = select(count > 0, in[2], 0);
    auto withHeaps = [&] {
      conversion::forEachStrip(e, rows, e.index(1), length, [&](auto strip) {
        selectRow(e, keys, result, strip.row, length, count);
      });
    };
    e.when(length >= max(count * kLeastRatio, 2 * tileOf(key)), withHeaps,
           [&] { selectBySorting(e, keys, result, rows, length, count); });
    return Vals();
  });
}

} // namespace mlarr::sorting
