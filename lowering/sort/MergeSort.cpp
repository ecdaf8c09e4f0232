// A merge sort without branches, whose speed does not depend on the data. Runs
// are whole tiles, and a tile of the greatest item follows each of them, so
// that a merge needs no test for their ends.

#include "lowering/sort/MergeSort.h"

#include "lowering/cpu/Tasks.h"
#include "lowering/linalg/conversion/Loops.h"
#include "lowering/linalg/conversion/SortKeys.h"
#include "lowering/sort/Networks.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace mlarr::sorting {
namespace {

using conversion::bitLength;

constexpr StringLiteral kMerge = "merge", kSortItems = "items";
/// A task's share of a long row, which it sorts in the L2 cache.
constexpr int64_t kBlockTiles = 256;
/// With so many rows, each thread sorts rows of up to so many blocks alone.
constexpr int64_t kManyRows = 16, kMostBlocksAlone = 8;

void endRun(Val items, Val offset) {
  Type item = items.elementType();
  Val greatest =
      items.emitter().constant(vectorOf(item, lanesOf(item)),
                               llvm::maxIntN(item.getIntOrFloatBitWidth()));
  storeTile(Vals(kTileVectors, greatest), items, offset);
}

/// The lesser of each item of one tile and its mirror image in the other are
/// the next tile of the result, and tell how far each run has advanced.
void merge(Emitter &e, Val items, Val left, Val leftEnd, Val right, Val target,
           Val count) {
  int64_t tile = tileOf(items.elementType());
  e.loop(target, target + count, tile, {left, right}, [&](Val at, Vals heads) {
    Vals a = loadTile(items, heads[0]), b = reversed(loadTile(items, heads[1]));
    Val fromRight = e.index(0);
    for (auto [x, y] : llvm::zip_equal(a, b)) {
      Val passes = e.emit<math::CtPopOp>(laneBits(x > y).value());
      fromRight = fromRight + passes.to(fromRight.type());
      x = min(x, y);
    }
    storeTile(sortBitonic(a), items, at);
    // A tie may take from beyond the left run, though never beyond the right.
    return Vals{min(heads[0] + tile - fromRight, leftEnd),
                heads[1] + fromRight};
  });
}

/// One round of merges over `count` items, from one offset to another.
struct Round {
  Val from, to, count, run;
};

/// Two neighbouring runs; the last pair may lack the second.
struct Pair {
  Pair(Val items, const Round &round, Val number) : items(items) {
    int64_t tile = tileOf(items.elementType());
    begin = number * round.run * 2;
    count = min(round.run * 2, round.count - begin);
    leftCount = min(round.run, count);
    left = round.from + begin + number * (2 * tile);
    right = left + leftCount + select(count > leftCount, tile, 0);
    target = round.to + begin + number * tile;
  }

  /// How many of the first `merged` items come from the left run.
  Val split(Val merged) const {
    Emitter &e = items.emitter();
    return partitionPoint(max(merged - (count - leftCount), 0),
                          min(merged, leftCount), [&](Val taken) {
                            Val next = e.load(items, {left + taken});
                            return next <=
                                   e.load(items, {right + merged - taken - 1});
                          });
  }

  void mergePart(Val merged, Val taken, Val size) const {
    callRoutine(items.emitter(), kMerge,
                {items, left + taken, left + leftCount,
                 right + (merged - taken), target + merged, size});
  }

  Val items, begin, count, leftCount, left, right, target;
};

/// Merges runs of `run` items until one is left, and returns its offset.
Val mergeRounds(Round first,
                function_ref<void(const Round &, Val number)> body) {
  Emitter &e = first.count.emitter();
  Val rounds = bitLength(ceilDiv(first.count, first.run) - 1);
  return e.loop(0, rounds, 1, {first.from, first.to}, [&](Val number, Vals at) {
    body({at[0], at[1], first.count, first.run << number}, number);
    return Vals{at[1], at[0]};
  })[0];
}

Val sortAlone(Emitter &e, Val items, Val count) {
  int64_t tile = tileOf(items.elementType());
  Val padded = roundUp(count, tile), half = padded * 2, zero = e.index(0);
  endRun(items, count);
  e.loop(0, padded, tile, [&](Val begin) {
    storeTile(sortTile(loadTile(items, begin)), items, half + begin * 2);
    endRun(items, half + begin * 2 + tile);
  });
  auto mergeAll = [&](const Round &round, Val number) {
    Val pairs = ((padded / tile - 1) >> (number + 1)) + 1;
    e.loop(0, pairs, 1, [&](Val position) {
      Pair pair(items, round, position);
      pair.mergePart(zero, zero, pair.count);
      endRun(items, pair.target + pair.count);
    });
  };
  return mergeRounds({half, zero, padded, e.index(tile)}, mergeAll);
}

/// Every step is a parallel loop of short tasks, so it can be interrupted.
void sortTogether(Emitter &e, Type item, Val rows, Val length, Stage pack,
                  ArrayRef<Stage> finish) {
  int64_t tile = tileOf(item), block = kBlockTiles * tile;
  Val padded = roundUp(length, tile), blocks = ceilDiv(length, block);
  Val half = padded + blocks * tile, items = e.alloc(item, half * 2);
  auto forEachBlock = [&](function_ref<void(Val, Val, Val)> body) {
    e.parallel(blocks, kTaskCost, [&](Val number) {
      Val begin = number * block;
      body(number, begin, min(length - begin, block));
    });
  };
  auto mergeAll = [&](const Round &round, Val roundNumber) {
    forEachBlock([&](Val number, Val begin, Val count) {
      Pair pair(items, round, number >> (roundNumber + 1));
      Val merged = begin - pair.begin, size = roundUp(count, tile);
      pair.mergePart(merged, pair.split(merged), size);
      e.when(merged + size == pair.count,
             [&] { endRun(items, pair.target + pair.count); });
    });
  };
  e.loop(0, rows, 1, [&](Val row) {
    forEachBlock([&](Val number, Val begin, Val count) {
      Val own = allocateItems(item, e.index(block));
      pack({row, begin, count, own, e.index(0)});
      Val sorted = sortItems(own, count), target = begin + number * tile;
      e.loop(0, count + tile, tile, [&](Val position) {
        storeTile(loadTile(own, sorted + position), items, target + position);
      });
    });
    Val sorted =
        mergeRounds({e.index(0), half, padded, e.index(block)}, mergeAll);
    for (Stage stage : finish)
      forEachBlock([&](Val, Val begin, Val count) {
        stage({row, begin, count, items, sorted + begin});
      });
  });
  e.create<memref::DeallocOp>(items);
}

} // namespace

Val partitionPoint(Val begin, Val end, function_ref<Val(Val)> holds) {
  Val digits = bitLength(end - begin);
  return begin.emitter().loop(0, digits, 1, begin, [&](Val digit, Vals known) {
    Val tried = min(known[0] + (1 << (digits - 1 - digit)), end);
    return Vals{select(holds(tried - 1), tried, known[0])};
  })[0];
}

void defineMergeSort(Emitter &e, Type item) {
  defineRoutine(e, kMerge, item, 5, [&](Vals in) {
    merge(e, in[0], in[1], in[2], in[3], in[4], in[5]);
    return Vals();
  });
  defineRoutine(e, kSortItems, item, 1,
                [&](Vals in) { return Vals{sortAlone(e, in[0], in[1])}; });
}

Val allocateItems(Type item, Val count) {
  return count.emitter().alloc(item, roundUp(count, tileOf(item)) * 4);
}

Val sortItems(Val items, Val count) {
  return callRoutine(items.emitter(), kSortItems, {items, count},
                     count.type())[0];
}

void sortRows(Type item, Val rows, Val length, Stage pack,
              ArrayRef<Stage> finish) {
  Emitter &e = rows.emitter();
  int64_t block = kBlockTiles * tileOf(item);
  auto alone = [&] {
    constexpr int64_t kStepsPerItem = 4;
    Val work = roundUp(length, tileOf(item)) * kStepsPerItem;
    conversion::forEachStrip(
        e, select(length > 0, rows, 0), e.index(1), work, [&](auto strip) {
          Part whole{strip.row, e.index(0), length, allocateItems(item, length),
                     e.index(0)};
          pack(whole);
          whole.offset = sortItems(whole.items, length);
          for (Stage stage : finish)
            stage(whole);
        });
  };
  Val longest = select(rows >= kManyRows, kMostBlocksAlone * block, block);
  e.when((length <= longest) | (rows == 0), alone,
         [&] { sortTogether(e, item, rows, length, pack, finish); });
}

} // namespace mlarr::sorting
