// Binary search, and the positions of true elements.

#include "lowering/linalg/conversion/Loops.h"
#include "lowering/linalg/conversion/SortKeys.h"

#include "lowering/cpu/Tasks.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace mlarr::conversion {
namespace {

/// So many searches advance in turn, so that their cache misses overlap.
constexpr int64_t kSearchesAtOnce = 64, kSearchLanes = 16;
constexpr int64_t kBoolLanes = 32;

/// A task's part of a bool vector.
struct Block {
  Value flags;
  Val begin, end;
};

Val countTrue(Emitter &e, Block block) {
  Type index = e.builder.getIndexType();
  Val whole = block.begin + roundDown(block.end - block.begin, kBoolLanes);
  Val count = e.loop(
      block.begin, whole, kBoolLanes, e.index(0), [&](Val position, Vals sum) {
        Val isTrue = e.loadVector(block.flags, {position}, kBoolLanes) != 0;
        Val found = e.emit<vector::ReductionOp>(
            vector::CombiningKind::ADD,
            isTrue.to(e.builder.getI8Type()).value());
        return Vals{sum[0] + found.to(index)};
      })[0];
  return e.loop(whole, block.end, 1, count, [&](Val position, Vals sum) {
    return Vals{sum[0] + (e.load(block.flags, {position}) != 0).to(index)};
  })[0];
}

/// Stores every position and moves on only after a true one, since a branch on
/// the flags cannot be predicted.
void collectTrue(Emitter &e, Block block, Value found) {
  e.loop(block.begin, block.end, 1, e.index(0), [&](Val position, Vals slot) {
    e.store(position.to(e.builder.getI64Type()), found, {slot[0]});
    Val isTrue = e.load(block.flags, {position}) != 0;
    return Vals{slot[0] + isTrue.to(position.type())};
  });
}

} // namespace

/// Finds the answer's binary digits from the highest down, without a branch.
Tensor convert(Converter &c, SearchsortedOp op) {
  Emitter &e = c.e;
  Type i64 = e.builder.getI64Type();
  Tensor sorted = c[op.getSorted()], queries = c[op.getQueries()];
  Value elements = flatBuffer(c, sorted);
  Value keys = flatBuffer(c, sortKeys(c, queries));
  Value result = newBuffer(c, DType::Int64, queries.sizes);
  Val length = sorted.sizes.back(), columns = queries.sizes.back();
  Val digits = bitLength(length);

  auto advance = [&](Val row, Val query, Val step, int64_t lanes) {
    Val known = loadLanes(result, query, lanes);
    Val tried = min(known + step.to(i64), length.to(i64));
    Val start = row * length, place = (tried - 1).to(start.type());
    Val last = lanes ? e.gather(elements, start, place)
                     : e.load(elements, {start + place});
    Val key = sortKey(last, sorted.dtype),
        wanted = loadLanes(keys, query, lanes);
    Val precedes = op.getRight() ? key <= wanted : key < wanted;
    e.store(select(precedes, tried, known), result, {query});
  };
  auto searchStrip = [&](Strip strip) {
    Val begin = strip.row * columns + strip.first, end = begin + strip.width;
    e.loop(begin, end, kSearchesAtOnce, [&](Val first) {
      Val last = min(first + kSearchesAtOnce, end);
      e.loop(first, last, 1,
             [&](Val query) { e.store(e.constant(i64, 0), result, {query}); });
      e.loop(0, digits, 1, [&](Val digit) {
        Val step = 1 << (digits - 1 - digit);
        Val whole = first + roundDown(last - first, kSearchLanes);
        e.loop(first, whole, kSearchLanes, [&](Val query) {
          advance(strip.row, query, step, kSearchLanes);
        });
        e.loop(whole, last, 1,
               [&](Val query) { advance(strip.row, query, step, 0); });
      });
    });
  };
  forEachStrip(e, queries.count(e, 0, queries.rank() - 1), columns, digits,
               searchStrip);
  return asTensor(c, result, DType::Int64, queries.sizes);
}

/// Counts each block first, so that the blocks can be written in parallel.
Tensor convert(Converter &c, NonzeroOp op) {
  Emitter &e = c.e;
  Type i64 = e.builder.getI64Type(), index = e.builder.getIndexType();
  Tensor input = c[op.getInput()];
  Val length = input.sizes[0];
  Val count = c.sizes(op.getStaticCount(), op.getCount())[0];
  Value flags = flatBuffer(c, input);
  auto blockAt = [&](Val number) {
    Val begin = number * kElementsPerTask;
    return Block{flags, begin, min(begin + kElementsPerTask, length)};
  };

  Val blocks = ceilDiv(length, kElementsPerTask);
  Value starts = e.alloc(i64, blocks + 1);
  e.parallel(blocks, kTaskCost, [&](Val number) {
    e.store(countTrue(e, blockAt(number)).to(i64), starts, {number});
  });
  Val total = e.loop(0, blocks, 1, e.index(0), [&](Val number, Vals start) {
    Val found = e.load(starts, {number}).to(index);
    e.store(start[0].to(i64), starts, {number});
    return Vals{min(start[0] + found, count)};
  })[0];
  e.store(total.to(i64), starts, {blocks});

  Value result = newBuffer(c, DType::Int64, count);
  Val longest = min(length, kElementsPerTask);
  e.parallel(blocks, kTaskCost, [&](Val number) {
    Value found = e.alloc(i64, longest);
    Val start = e.load(starts, {number}).to(index);
    Val taken = e.load(starts, {number + 1}).to(index) - start;
    e.when(taken > 0, [&] {
      collectTrue(e, blockAt(number), found);
      forEachVector(taken, i64, [&](Val slot, int64_t lanes) {
        e.store(loadLanes(found, slot, lanes), result, {start + slot});
      });
    });
  });
  e.loop(total, count, 1,
         [&](Val slot) { e.store(e.constant(i64, 0), result, {slot}); });
  return asTensor(c, result, DType::Int64, count);
}

} // namespace mlarr::conversion
