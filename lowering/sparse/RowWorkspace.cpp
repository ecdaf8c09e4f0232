#include "lowering/sparse/RowWorkspace.h"

#include "lowering/cpu/Buffers.h"
#include "lowering/sparse/Loops.h"

using namespace mlir;

namespace mlarr::sparse {
namespace {

/// Up to here, comparing all pairs of columns on vectors beats any sort.
constexpr int64_t kFewEntries = 256;
constexpr int64_t kKeyLanes = 32;
constexpr int64_t kWordBits = 64;

} // namespace

RowWorkspace::RowWorkspace(Emitter &e, Val columns, Type coordinate,
                           Type element)
    : e(e), words(ceilDiv(columns, kWordBits)), onlyCounts(!element) {
  filled = allocate(e.builder.getI1Type(), columns, true);
  added = allocate(e.builder.getIndexType(), columns + 1, false);
  if (onlyCounts) {
    sums = allocate(e.builder.getI8Type(), e.index(0), false);
    return;
  }
  sums = allocate(element, columns, true);
  keys = allocate(coordinate, e.index(kFewEntries), false);
  bitmap = allocate(e.builder.getI64Type(), words, true);
}

Value RowWorkspace::allocate(Type element, Val length, bool isClean) {
  Value buffer = newVector(e, element, length);
  buffer.getDefiningOp()->setAttr(kPrivateAttr, e.builder.getUnitAttr());
  // A vector of `i1` would be stored as bits.
  if (isClean && element.isInteger(1))
    e.loop(0, length, 1,
           [&](Val at) { e.store(e.constant(element, 0), buffer, {at}); });
  else if (isClean)
    clear(buffer, length);
  return buffer;
}

SmallVector<Value> RowWorkspace::expansion() {
  return {sums, filled, added, e.index(0)};
}

void RowWorkspace::drainFew(Val count, function_ref<void(Val, Val)> write) {
  Type type = getElementTypeOrSelf(keys);
  e.loop(0, count, 1,
         [&](Val at) { storeIndex(e.load(added, {at}), keys, at); });
  e.loop(0, count, kKeyLanes, [&](Val first) {
    Val own = e.loadVector(keys, {first}, kKeyLanes);
    Val ranks = e.loop(0, count, 1, e.constant(own.type(), 0),
                       [&](Val at, Vals smaller) {
                         Val other = e.load(keys, {at});
                         return Vals{smaller[0] + (other < own).to(type)};
                       })[0];
    Value lanes = allocateOnStack(e, type, kKeyLanes);
    e.store(ranks, lanes, {0});
    e.loop(first, min(first + kKeyLanes, count), 1, [&](Val at) {
      write(loadIndex(lanes, at - first), e.load(added, {at}));
    });
  });
}

void RowWorkspace::drainMany(Val count, function_ref<void(Val, Val)> write) {
  Type i64 = e.builder.getI64Type();
  e.loop(0, count, 1, [&](Val at) {
    Val column = e.load(added, {at}), word = column >> 6;
    Val bit = (1 << (column & (kWordBits - 1))).to(i64);
    e.store(e.load(bitmap, {word}) | bit, bitmap, {word});
  });
  e.loop(0, words, 1, e.index(0), [&](Val word, Vals rank) {
    Val bits = e.load(bitmap, {word});
    Val end = rank[0] + e.emit<math::CtPopOp>(bits.value()).to(word.type());
    e.store(e.constant(i64, 0), bitmap, {word});
    e.loop(rank[0], end, 1, bits, [&](Val at, Vals left) {
      Val bit = e.emit<math::CountTrailingZerosOp>(left[0].value());
      write(at, word * kWordBits + bit.to(word.type()));
      return Vals{left[0] & (left[0] - 1)};
    });
    return Vals{end};
  });
}

void RowWorkspace::drain(Val count, function_ref<void(Val, Val, Val)> write) {
  auto move = [&](Val rank, Val column) {
    write(rank, column, e.load(sums, {column}));
    e.store(e.constant(getElementTypeOrSelf(sums), 0), sums, {column});
  };
  e.when(
      count <= kFewEntries, [&] { drainFew(count, move); },
      [&] { drainMany(count, move); });
}

void RowWorkspace::reset(Val count) {
  Val no = e.constant(e.builder.getI1Type(), 0);
  e.loop(0, count, 1,
         [&](Val at) { e.store(no, filled, {e.load(added, {at})}); });
}

void RowWorkspace::dropUnusedSums(Block &block) {
  if (!onlyCounts)
    return;
  block.walk([&](memref::StoreOp store) {
    if (store.getMemref() == sums)
      store.erase();
  });
}

} // namespace mlarr::sparse
