// A stable merge sort.

#include "lowering/linalg/conversion/Loops.h"
#include "lowering/linalg/conversion/SortKeys.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace mlarr::conversion {
namespace {

/// A thread's keys and their positions. Each buffer has two halves, which the
/// passes read and write in turn.
struct Workspace {
  Value keys, positions;
};

/// Merges the runs that meet at `middle` to `shift` elements further on. It has
/// no branch, since comparisons of unsorted data cannot be predicted.
void merge(Emitter &e, Workspace space, Val begin, Val middle, Val end,
           Val shift) {
  Val last = end - 1;
  e.loop(begin, end, 1, {begin, middle}, [&](Val target, Vals heads) {
    Val left = heads[0], right = heads[1];
    Val leftKey = e.load(space.keys, {left});
    Val rightKey = e.load(space.keys, {min(right, last)});
    Val takesLeft = (left < middle) & ((right >= end) | (leftKey <= rightKey));
    Val position = e.load(space.positions, {select(takesLeft, left, right)});
    e.store(select(takesLeft, leftKey, rightKey), space.keys, {target + shift});
    e.store(position, space.positions, {target + shift});
    Val taken = takesLeft.to(left.type());
    return Vals{left + taken, right + 1 - taken};
  });
}

void sortRow(Emitter &e, Value keys, Value result, Val start, Val length) {
  Type i64 = e.builder.getI64Type();
  Workspace space{e.alloc(getElementTypeOrSelf(keys), length * 2),
                  e.alloc(i64, length * 2)};
  e.loop(0, length, 1, [&](Val position) {
    e.store(e.load(keys, {start + position}), space.keys, {position});
    e.store(position.to(i64), space.positions, {position});
  });

  Val passes = bitLength(max(length - 1, 0));
  Val sorted = e.loop(0, passes, 1, e.index(0), [&](Val pass, Vals half) {
    Val run = 1 << pass, from = half[0], to = length - from;
    Val limit = from + length;
    e.loop(from, limit, run * 2, [&](Val begin) {
      Val middle = min(begin + run, limit);
      merge(e, space, begin, middle, min(middle + run, limit), to - from);
    });
    return Vals{to};
  })[0];

  e.loop(0, length, 1, [&](Val position) {
    e.store(e.load(space.positions, {sorted + position}), result,
            {start + position});
  });
}

} // namespace

Tensor convert(Converter &c, ArgsortOp op) {
  Emitter &e = c.e;
  Tensor input = c[op.getInput()];
  int64_t axis = op.getAxis(), last = input.rank() - 1;
  SmallVector<int64_t> swapped = llvm::to_vector(llvm::seq(last + 1));
  std::swap(swapped[axis], swapped[last]);
  Tensor rows = c.transpose(input, swapped);

  Value keys = flatBuffer(c, sortKeys(c, rows, op.getDescending()));
  Value result = newBuffer(c, DType::Int64, rows.sizes);
  Val length = rows.sizes.back();
  constexpr int64_t kTypicalPasses = 8;
  forEachStrip(e, rows.count(e, 0, last), e.index(1), length * kTypicalPasses,
               [&](Strip strip) {
                 sortRow(e, keys, result, strip.row * length, length);
               });
  return c.transpose(asTensor(c, result, DType::Int64, rows.sizes), swapped);
}

} // namespace mlarr::conversion
