// A merge sort. A bitonic network sorts the first runs in shared memory, and
// each later pass cuts its merges into equal shares along their merge paths.

#include "lowering/gpu/ops/Algorithms.h"
#include "lowering/gpu/threads/Launch.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace mlarr::device {
namespace {

/// A block sorts so many keys, with a thread for each pair.
constexpr int64_t kTileBits = 10, kTileKeys = 1 << kTileBits;
/// What a thread merges after one search.
constexpr int64_t kKeysPerMerge = 8;

class RowSorter {
public:
  RowSorter(Emitter &e, Type key, Val rows, Val length, Val limit)
      : e(e), key(key), rows(rows), length(length), limit(limit),
        count(rows * length), runBits(min(ceilLog2(length), kTileBits)),
        passes(ceilLog2(length) - runBits) {
    // The passes go back and forth between two halves.
    Val size = select(passes > 0, count * 2, count);
    keys = e.alloc(key, size);
    positions = e.alloc(e.builder.getI64Type(), size);
  }

  SortedRows sort(Value input) {
    Val runs = ceilDiv(length, 1 << runBits);
    forEachBlock(e, "sort", ceilDiv((rows * runs) << runBits, kTileKeys),
                 kTileKeys / 2, [&](const ThreadBlock &block, Val tile) {
                   sortTile(block, input, tile * kTileKeys, runs);
                 });
    if (passes.constant() != 0)
      e.loop(0, passes, 1, [&](Val pass) {
        Val from = (pass & 1) * count;
        mergeRuns(1 << (runBits + pass), from, count - from);
      });
    return {keys, positions, (passes & 1) * count};
  }

private:
  /// A tile holds one or more runs, which are padded with the largest key. Ties
  /// go by the first slots, so the order is stable and the padding stays last.
  void sortTile(const ThreadBlock &block, Value input, Val first, Val runs) {
    Type i32 = e.builder.getI32Type();
    Value tile = block.shared(key, kTileKeys);
    Value origins = block.shared(i32, kTileKeys);
    Val inRun = (1 << runBits) - 1;
    auto forOwnSlots = [&](function_ref<void(Val, Val, Val, Val)> body) {
      for (Val slot : {block.thread, block.thread + kTileKeys / 2}) {
        Vals at = unravel((first + slot) >> runBits, {rows, runs});
        // `unravel` takes no account of rows past the last.
        Val exists = ((first + slot) >> runBits) < rows * runs;
        Val start = at[1] << runBits, position = start + (slot & inRun);
        body(slot, exists & (position < length), at[0] * length + position,
             start);
      }
      block.barrier();
    };

    forOwnSlots([&](Val slot, Val isKey, Val offset, Val) {
      Val loaded = e.load(input, {select(isKey, offset, 0)});
      e.store(select(isKey, loaded, llvm::maxIntN(key.getIntOrFloatBitWidth())),
              tile, {slot});
      e.store(slot.to(i32), origins, {slot});
    });
    e.loop(0, runBits, 1, [&](Val level) {
      e.loop(0, level + 1, 1, [&](Val step) {
        Val distance = 1 << (level - step), low = block.thread & (distance - 1);
        Val a = (block.thread - low) * 2 + low;
        // The first step mirrors one half, so that every pair ends ascending.
        Val b = a ^ select(step == 0, distance * 2 - 1, distance);
        order(tile, origins, a, b);
        block.barrier();
      });
    });
    forOwnSlots([&](Val slot, Val isKey, Val offset, Val start) {
      e.when(isKey, [&] {
        Val origin = e.load(origins, {slot}).to(slot.type()) & inRun;
        e.store(e.load(tile, {slot}), keys, {offset});
        e.store((start + origin).to(e.builder.getI64Type()), positions,
                {offset});
      });
    });
  }

  void order(Value tile, Value origins, Val a, Val b) {
    Val keyA = e.load(tile, {a}), keyB = e.load(tile, {b});
    Val originA = e.load(origins, {a}), originB = e.load(origins, {b});
    e.when((keyA > keyB) | ((keyA == keyB) & (originA > originB)), [&] {
      e.store(keyB, tile, {a});
      e.store(keyA, tile, {b});
      e.store(originB, origins, {a});
      e.store(originA, origins, {b});
    });
  }

  void mergeRuns(Val run, Val from, Val to) {
    Val kept = min(run, limit);
    Vals grid{rows, ceilDiv(length, run * 2),
              ceilDiv(min(run * 2, limit), kKeysPerMerge)};
    forEachThread(e, "sort_merge", grid, [&](ArrayRef<Val> at) {
      Val begin = at[1] * run * 2, start = at[0] * length + begin;
      Val leftCount = min(length - begin, kept);
      Val rightCount = max(min(length - begin - run, kept), 0);
      Val first = at[2] * kKeysPerMerge;
      Val end = min(first + kKeysPerMerge, min(leftCount + rightCount, limit));
      e.when(first < end, [&] {
        Val left = from + start, right = left + run;
        Val taken = bisect(
            max(first - rightCount, 0), min(first, leftCount), [&](Val place) {
              Val own = e.load(keys, {left + place});
              return own <= e.load(keys, {right + first - 1 - place});
            });
        merge(left + taken, left + leftCount, right + first - taken,
              right + rightCount, to + start + first, to + start + end);
      });
    });
  }

  void merge(Val left, Val leftEnd, Val right, Val rightEnd, Val begin,
             Val end) {
    // A run that has ended reads the last key of the left one, which has some.
    Val spare = leftEnd - 1;
    e.loop(begin, end, 1, {left, right}, [&](Val target, Vals heads) {
      Val hasLeft = heads[0] < leftEnd, hasRight = heads[1] < rightEnd;
      Val leftKey = e.load(keys, {select(hasLeft, heads[0], spare)});
      Val rightKey = e.load(keys, {select(hasRight, heads[1], spare)});
      Val takesLeft = hasLeft & (~hasRight | (leftKey <= rightKey));
      Val position = e.load(positions, {select(takesLeft, heads[0], heads[1])});
      e.store(select(takesLeft, leftKey, rightKey), keys, {target});
      e.store(position, positions, {target});
      Val step = takesLeft.to(target.type());
      return Vals{heads[0] + step, heads[1] + 1 - step};
    });
  }

  Emitter &e;
  Type key;
  Val rows, length, limit, count, runBits, passes;
  Value keys, positions;
};

} // namespace

SortedRows sortRows(Emitter &e, Value keys, Val rows, Val length, Val limit) {
  return RowSorter(e, getElementTypeOrSelf(keys), rows, length, limit)
      .sort(keys);
}

} // namespace mlarr::device
