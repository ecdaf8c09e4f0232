#include "lowering/support/Transpose.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace mlarr {
namespace {

Val concatenate(ArrayRef<Val> parts) {
  if (parts.size() == 1)
    return parts[0];
  Val low = concatenate(parts.take_front(parts.size() / 2));
  Val high = concatenate(parts.drop_front(parts.size() / 2));
  return low.emitter().emit<vector::ShuffleOp>(
      low, high, llvm::to_vector(llvm::seq<int64_t>(2 * low.lanes())));
}

/// Transposes the squares that the segments of `rows` form, each by itself.
Vals transposeSegments(Vals rows) {
  int64_t side = rows.size(), lanes = rows[0].lanes();
  auto interleave = [&](Val a, Val b, int64_t first) {
    SmallVector<int64_t> mask;
    for (int64_t segment = 0; segment < lanes; segment += side)
      for (int64_t i = first; i < first + side / 2; ++i)
        mask.append({segment + i, lanes + segment + i});
    return a.emitter().emit<vector::ShuffleOp>(a, b, mask);
  };
  for (int64_t round = 1; round < side; round *= 2) {
    Vals next;
    for (int64_t i = 0; i < side / 2; ++i)
      for (int64_t first : {int64_t{0}, side / 2})
        next.push_back(interleave(rows[i], rows[i + side / 2], first));
    rows = next;
  }
  return rows;
}

} // namespace

Vals columnsOf(ArrayRef<Val> segments) {
  size_t side = segments[0].lanes();
  Vals rows;
  for (size_t i = 0; i < side; ++i) {
    Vals parts;
    for (size_t row = i; row < segments.size(); row += side)
      parts.push_back(segments[row]);
    rows.push_back(concatenate(parts));
  }
  return transposeSegments(rows);
}

} // namespace mlarr
