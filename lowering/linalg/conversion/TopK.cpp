// Selection with a heap of the best elements so far, the worst on top. Most
// elements of a long row then cost one comparison.

#include "lowering/linalg/conversion/Loops.h"
#include "lowering/linalg/conversion/SortKeys.h"

using namespace mlir;

namespace mlarr::conversion {
namespace {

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

} // namespace

Tensor convert(Converter &c, TopKOp op) {
  Emitter &e = c.e;
  Type i64 = e.builder.getI64Type();
  Tensor input = c[op.getInput()];
  Val length = input.sizes.back();
  Val count = c.sizes(op.getStaticCount(), op.getCount())[0];
  Vals sizes = input.sizes;
  sizes.back() = count;
  Value elements = flatBuffer(c, input);
  Value result = newBuffer(c, DType::Int64, sizes);

  auto selectRow = [&](Strip strip) {
    auto entryAt = [&](Val position) {
      Val element = e.load(elements, {strip.row * length + position});
      return Entry{sortKey(element, input.dtype, op.getDescending()),
                   position.to(i64)};
    };
    Heap heap{e, e.alloc(c.typeOf(keyDType(input.dtype)), count),
              e.alloc(i64, count)};
    Val top = e.index(0);
    e.loop(0, count, 1, [&](Val step) {
      Val slot = count - 1 - step;
      heap.sink(entryAt(slot), slot, count);
    });
    e.loop(count, length, 1, [&](Val position) {
      Entry entry = entryAt(position);
      e.when(entry.key < e.load(heap.keys, {top}),
             [&] { heap.sink(entry, top, count); });
    });
    e.loop(0, count, 1, [&](Val step) {
      Val slot = count - 1 - step;
      e.store(heap.at(top).position, result, {strip.row * count + slot});
      heap.sink(heap.at(slot), top, slot);
    });
  };
  // An empty heap has no top to compare with.
  Val rows = select(count > 0, input.count(e, 0, input.rank() - 1), 0);
  forEachStrip(e, rows, e.index(1), length, selectRow);
  return asTensor(c, result, DType::Int64, sizes);
}

} // namespace mlarr::conversion
