// Loops that order integer keys with a known bound.
#include "lowering/cpu/Tasks.h"
#include "lowering/gpu/sparse/Kernels.h"
#include "lowering/linalg/conversion/Loops.h"
#include "lowering/linalg/conversion/SortKeys.h"
#include "lowering/sparse/Loops.h"
#include "lowering/sparse/kernels/KernelBuilder.h"

using namespace mlir;

namespace mlarr::sparse {
namespace {

/// A pass writes to this many streams at most, which the caches can hold.
constexpr int64_t kDigitBits = 11;
constexpr int64_t kMostShares = 16;

using Buffers = SmallVector<Value>;

/// A least-significant-digit radix sort. Tasks count and move fixed shares of
/// the keys, so the result does not depend on the threads.
class RadixSort {
public:
  RadixSort(Emitter &e, Val count, Val bound) : e(e), count(count) {
    Val bits = max(conversion::bitLength(max(bound - 1, 0)), 1);
    rounds = ceilDiv(bits, 2 * kDigitBits);
    digitBits = ceilDiv(bits, rounds * 2);
    digits = 1 << digitBits;
    shares = min(count / conversion::kElementsPerTask + 1, kMostShares);
    cursors = newVector(e, e.builder.getI64Type(), shares * digits);
  }

  /// The first buffer holds the keys. A round is two passes, so that the last
  /// one ends in the results.
  Buffers sort(const Buffers &inputs) {
    Buffers spare, results;
    for (Value input : inputs)
      for (Buffers *list : {&spare, &results})
        list->push_back(newVector(e, getElementTypeOrSelf(input), count));
    e.loop(0, rounds, 1, [&](Val round) {
      Val shift = round * 2 * digitBits;
      e.when(
          round == 0, [&] { pass(inputs, spare, shift); },
          [&] { pass(results, spare, shift); });
      pass(spare, results, shift + digitBits);
    });
    return results;
  }

private:
  /// Gives each key's place, and the place of the cursor of its share and
  /// digit.
  void forEachKey(Value keys, Val shift, function_ref<void(Val, Val)> body) {
    Val length = ceilDiv(count, shares), mask = digits - 1;
    e.parallel(shares, kTaskCost, [&](Val share) {
      Val begin = share * length, first = share * digits;
      e.loop(begin, min(begin + length, count), 1, [&](Val at) {
        body(at, ((loadIndex(keys, at) >> shift) & mask) + first);
      });
    });
  }

  void pass(const Buffers &from, const Buffers &to, Val shift) {
    clear(cursors, shares * digits);
    forEachKey(from[0], shift, [&](Val, Val cursor) {
      storeIndex(loadIndex(cursors, cursor) + 1, cursors, cursor);
    });
    e.loop(0, digits, 1, e.index(0), [&](Val digit, Vals before) {
      return e.loop(0, shares, 1, before, [&](Val share, Vals start) {
        Val cursor = share * digits + digit;
        Val found = loadIndex(cursors, cursor);
        storeIndex(start[0], cursors, cursor);
        return Vals{start[0] + found};
      });
    });
    forEachKey(from[0], shift, [&](Val at, Val cursor) {
      Val place = loadIndex(cursors, cursor);
      storeIndex(place + 1, cursors, cursor);
      for (auto [source, target] : llvm::zip_equal(from, to))
        e.store(e.load(source, {at}), target, {place});
    });
  }

  Emitter &e;
  Val count, rounds, digitBits, digits, shares;
  Value cursors;
};

} // namespace

Exprs sortByKeys(Expr keys, Size bound, ArrayRef<Expr> others) {
  if (device::isForGpu(keys.builder()))
    return device::sortByKeys(keys, others);
  KernelBuilder kernel(keys.builder(), "sort");
  Buffers inputs{kernel.buffer(keys)};
  SmallVector<DType> dtypes{keys.dtype()};
  for (Expr other : others) {
    inputs.push_back(kernel.buffer(other));
    dtypes.push_back(other.dtype());
  }
  Val count = kernel.e.dim(inputs[0], 0);
  return kernel.finish(
      RadixSort(kernel.e, count, kernel.size(bound)).sort(inputs), dtypes);
}

std::pair<Expr, Expr> rankByTable(Expr keys, Size bound) {
  if (device::isForGpu(keys.builder()))
    return device::rankByTable(keys, bound);
  KernelBuilder kernel(keys.builder(), "ranks");
  Emitter &e = kernel.e;
  Value given = kernel.buffer(keys);
  Type type = getElementTypeOrSelf(given);
  Val count = e.dim(given, 0), places = kernel.size(bound);

  // Each place first tells whether its key occurs, and then how many smaller
  // do.
  Value table = newVector(e, type, places + 1);
  clear(table, places + 1);
  e.loop(0, count, 1,
         [&](Val at) { storeIndex(e.index(1), table, loadIndex(given, at)); });
  Val total = e.loop(0, places + 1, 1, e.index(0), [&](Val key, Vals rank) {
    Val occurs = loadIndex(table, key);
    storeIndex(rank[0], table, key);
    return Vals{rank[0] + occurs};
  })[0];

  // Of the keys with one rank, the last is the one that occurs.
  Value distinct = newVector(e, type, total);
  e.loop(0, places, 1, [&](Val key) {
    Val rank = loadIndex(table, key);
    e.when(rank < total, [&] { storeIndex(key, distinct, rank); });
  });
  Value ranks = newVector(e, type, count);
  independentLoop(e, count, [&](Val at) {
    e.store(e.load(table, {loadIndex(given, at)}), ranks, {at});
  });
  Exprs results =
      kernel.finish(ValueRange{distinct, ranks}, {keys.dtype(), keys.dtype()});
  return {results[0], results[1]};
}

} // namespace mlarr::sparse
