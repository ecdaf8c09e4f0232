// Matrix-vector products use each element of the matrix once, so they read it
// in the order of memory, several rows at a time.

#include "lowering/gemm/Kernels.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace mlarr {
namespace {

constexpr int64_t kRowsAtOnce = 4;

Val sumOfLanes(GemmEmitter &e, Val vector) {
  return e.emit<vector::ReductionOp>(vector::CombiningKind::ADD, vector,
                                     arith::FastMathFlags::reassoc);
}

/// The rows of the matrix run along k: each result is a dot product.
void emitDots(GemmEmitter &e, const Product &p, Val) {
  int64_t lanes = e.blocking.lanes;
  const Rows &x = p.a.rows, &matrix = p.b.rows;
  Val whole = roundDown(p.k, lanes);
  Val edge = e.firstLanes(p.k - whole, lanes);
  e.loop(0, p.n, kRowsAtOnce, [&](Val first) {
    // The last row stands in for those past the edge.
    Vals rows;
    for (int64_t r = 0; r < kRowsAtOnce; ++r)
      rows.push_back(min(first + r, p.n - 1));
    e.loop(0, p.m, 1, [&](Val i) {
      auto addProducts = [&](Val k, Vals sums, auto load) {
        Val factor = load(x.buffer, x.at(i, k));
        for (auto [sum, row] : llvm::zip_equal(sums, rows))
          sum = e.mulAdd(factor, load(matrix.buffer, matrix.at(row, k)), sum);
        return sums;
      };
      Vals sums = e.loop(
          0, whole, lanes, e.zeroVectors(kRowsAtOnce), [&](Val k, Vals sums) {
            return addProducts(k, sums, [&](Val buffer, Val position) {
              return e.loadVector(buffer, {position}, lanes);
            });
          });
      sums = addProducts(whole, sums, [&](Val buffer, Val position) {
        return e.loadMasked(buffer, {position}, edge);
      });
      for (auto [sum, row] : llvm::zip_equal(sums, rows))
        e.store(sumOfLanes(e, sum), p.c.buffer, {p.c.at(i, row)});
    });
  });
}

/// The rows of the matrix run along n: the result is their weighted sum. It
/// grows in scratch memory, whose padding needs no masks.
void emitRowSums(GemmEmitter &e, const Product &p, Val scratch) {
  int64_t lanes = e.blocking.lanes;
  const Rows &x = p.a.rows, &matrix = p.b.rows;
  Val whole = roundDown(p.n, lanes);
  Val edge = e.firstLanes(p.n - whole, lanes);
  e.loop(0, p.m, 1, [&](Val i) {
    auto addRows = [&](Val first, int64_t count) {
      Vals weights;
      for (int64_t r = 0; r < count; ++r)
        weights.push_back(
            e.load(x.buffer, {x.at(i, first + r)}).broadcast(lanes));
      auto addAt = [&](Val j, auto load) {
        // Summing the rows first keeps the wait for the last store short.
        Val sum = weights[0] * load(matrix.at(first, j));
        for (int64_t r = 1; r < count; ++r)
          sum = e.mulAdd(weights[r], load(matrix.at(first + r, j)), sum);
        e.store(sum + e.loadVector(scratch, {j}, lanes), scratch, {j});
      };
      e.loop(0, whole, lanes, [&](Val j) {
        addAt(j, [&](Val position) {
          return e.loadVector(matrix.buffer, {position}, lanes);
        });
      });
      addAt(whole, [&](Val position) {
        return e.loadMasked(matrix.buffer, {position}, edge);
      });
    };

    e.loop(0, whole + 1, lanes,
           [&](Val j) { e.store(e.zeroVectors(1)[0], scratch, {j}); });
    Val grouped = roundDown(p.k, kRowsAtOnce);
    e.loop(0, grouped, kRowsAtOnce, [&](Val k) { addRows(k, kRowsAtOnce); });
    e.loop(grouped, p.k, 1, [&](Val k) { addRows(k, 1); });
    e.loop(0, p.n, 1, [&](Val j) {
      e.store(e.load(scratch, {j}), p.c.buffer, {p.c.at(i, j)});
    });
  });
}

} // namespace

void emitVectorProducts(GemmEmitter &e, Product p, Val scratch) {
  auto emit = p.b.alongK ? emitDots : emitRowSums;
  e.outline(p.b.alongK ? "dots" : "row_sums", argumentsOf(p, scratch),
            [&] { emit(e, p, scratch); });
}

} // namespace mlarr
