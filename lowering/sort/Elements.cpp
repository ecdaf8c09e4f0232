// Sorts elements as integer keys that lose nothing. A row is encoded on its way
// into a thread's own memory, and decoded on its way out.

#include "lowering/linalg/conversion/Loops.h"
#include "lowering/sort/MergeSort.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace mlarr::sorting {
namespace {

using conversion::forEachVector;
using conversion::loadLanes;

/// Keys that differ, of elements that count as equal.
struct Tie {
  Val least, greatest;
};

/// The parameters of `kSortElements`, in the type of the keys.
struct Code {
  Type element;
  Val magnitude, nans, flip;

  Val encode(Val x) const {
    return (mirrorNegative(x.bitcast(flip.type())) - nans) ^ flip;
  }
  Val decode(Val key) const {
    return mirrorNegative((key ^ flip) + nans).bitcast(element);
  }
  Val mirrorNegative(Val pattern) const {
    int64_t bits = flip.type().getIntOrFloatBitWidth();
    return pattern ^ ((pattern >> (bits - 1)) & magnitude);
  }

  /// The zeros and the NaNs.
  SmallVector<Tie> ties() const {
    auto between = [&](Val a, Val b) {
      Val first = a ^ flip, second = b ^ flip;
      return Tie{min(first, second), max(first, second)};
    };
    Val unit = magnitude & -magnitude, zero = -nans;
    return {between(zero - unit, zero),
            between(magnitude - nans - nans + unit, magnitude)};
  }
};

/// Gives the tied elements of a sorted row the order that they had before.
void restoreTie(const Code &code, Tie tie, Val source, Val sorted, Val begin,
                Val end) {
  Emitter &e = source.emitter();
  auto keyAt = [&](Val at) { return code.encode(e.load(sorted, {at})); };
  Val first =
      partitionPoint(begin, end, [&](Val at) { return keyAt(at) < tie.least; });
  Val beyond = partitionPoint(
      first, end, [&](Val at) { return keyAt(at) <= tie.greatest; });
  auto rewrite = [&] {
    e.loop(begin, end, 1, first, [&](Val position, Vals slot) {
      Val element = e.load(source, {position}), key = code.encode(element);
      // Stores every element and moves on only after a tied one.
      e.when(slot[0] < beyond, [&] { e.store(element, sorted, {slot[0]}); });
      Val isTied = (key >= tie.least) & (key <= tie.greatest);
      return Vals{slot[0] + isTied.to(first.type())};
    });
  };
  e.when(first < beyond, [&] {
    Val lowest = keyAt(first);
    e.when(lowest != keyAt(beyond - 1), rewrite);
  });
}

void sortElements(const Code &code, Val source, Val sorted, Val rows,
                  Val length) {
  Emitter &e = source.emitter();
  Type flag = e.builder.getI8Type();
  SmallVector<Tie> ties = code.ties();
  // Noted while a row is in the cache, so that most are not searched again.
  Val flags = select((code.nans != 0) & (length > 0), rows, 0);
  Val hasTies = e.alloc(flag, flags);
  e.loop(0, flags, 1,
         [&](Val row) { e.store(e.constant(flag, 0), hasTies, {row}); });

  auto pack = [&](const Part &p) {
    forEachVector(p.count, code.element, [&](Val at, int64_t lanes) {
      Val x = loadLanes(source, p.row * length + p.begin + at, lanes);
      e.store(code.encode(x), p.items, {p.offset + at});
    });
  };
  auto unpack = [&](const Part &p) {
    forEachVector(p.count, code.element, [&](Val at, int64_t lanes) {
      Val x = code.decode(loadLanes(p.items, p.offset + at, lanes));
      e.store(x, sorted, {p.row * length + p.begin + at});
    });
    auto keyAt = [&](Val at) { return e.load(p.items, {at}); };
    e.when(flags > 0, [&] {
      for (Tie tie : ties) {
        Val key =
            keyAt(partitionPoint(p.offset, p.offset + p.count - 1, [&](Val at) {
              return keyAt(at) < tie.least;
            }));
        e.when((key >= tie.least) & (key <= tie.greatest),
               [&] { e.store(e.constant(flag, 1), hasTies, {p.row}); });
      }
    });
  };
  sortRows(code.flip.type(), rows, length, pack, {unpack});

  conversion::forEachStrip(e, flags, e.index(1), length, [&](auto strip) {
    e.when(e.load(hasTies, {strip.row}) != 0, [&] {
      Val begin = strip.row * length;
      for (Tie tie : ties)
        restoreTie(code, tie, source, sorted, begin, begin + length);
    });
  });
  e.create<memref::DeallocOp>(hasTies);
}

} // namespace

void defineElementSort(Emitter &e, Type element) {
  Type key = e.builder.getIntegerType(element.getIntOrFloatBitWidth());
  defineRoutine(e, kSortElements, {element, element}, 5, [&](Vals in) {
    Code code{element, in[4].to(key), in[5].to(key), in[6].to(key)};
    sortElements(code, in[0], in[1], in[2], in[3]);
    return Vals();
  });
}

} // namespace mlarr::sorting
