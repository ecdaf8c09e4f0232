#include "lowering/gemm/integer/Pairs.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace mlarr {
namespace {

StringRef pairProductIntrinsic(const Target &target) {
  if (target.vectorBits == 512)
    return "llvm.x86.avx512.pmaddw.d.512";
  return target.vectorBits == 256 ? "llvm.x86.avx2.pmadd.wd"
                                  : "llvm.x86.sse2.pmadd.wd";
}

// x86 has one instruction for a pair. NEON multiplies and adds single elements,
// so there the halves of a pair have sums of their own until the end.

Val zeroSums(GemmEmitter &e) {
  int64_t count = pairLanes(e) * (e.target.isArm() ? 2 : 1);
  return e.constant(vectorOf(e.builder.getI32Type(), count), 0);
}

Val addProducts(GemmEmitter &e, Val sums, Val left, Val right) {
  if (e.target.isArm()) {
    Val wide = left.to(sums.elementType());
    return sums + wide * right.to(sums.elementType());
  }
  auto products = e.create<LLVM::CallIntrinsicOp>(
      sums.type(), pairProductIntrinsic(e.target), ValueRange{left, right});
  return sums + e(products.getResult(0));
}

Val finishSums(GemmEmitter &e, Val sums) {
  if (!e.target.isArm())
    return sums;
  auto halves = [&](int64_t half) {
    auto places = llvm::map_to_vector(
        llvm::seq(pairLanes(e)), [&](int64_t lane) { return 2 * lane + half; });
    return e.emit<vector::ShuffleOp>(sums, sums, places);
  };
  Val first = halves(0);
  return first + halves(1);
}

Val loadRepeatedPair(GemmEmitter &e, Val buffer, Val position) {
  Val word = e.emit<vector::BitCastOp>(vectorOf(e.builder.getI32Type(), 1),
                                       e.loadVector(buffer, {position}, 2));
  SmallVector<int64_t> first(pairLanes(e), 0);
  return e.emit<vector::BitCastOp>(
      vectorOf(e.element, 2 * pairLanes(e)),
      e.emit<vector::ShuffleOp>(word, word, first));
}

} // namespace

Val BytePanel::loadPairs(Val channel, Operand tap, Operand first,
                         int64_t count) const {
  Emitter &e = buffer.emitter();
  auto row = [&](Val number) {
    Val start = offset + number * taps * kPanelWidth;
    Val place = e.index(tap) * kPanelWidth + first;
    return e.loadVector(buffer, {start + place}, count);
  };
  Val even = row(channel);
  Val odd = e.choose(
      channel + 1 < channels, [&] { return Vals{row(channel + 1)}; },
      [&] { return Vals{e.constant(even.type(), 0)}; })[0];
  SmallVector<int64_t> alternating;
  for (int64_t filter = 0; filter < count; ++filter)
    alternating.append({filter, filter + count});
  return e.emit<vector::ShuffleOp>(even, odd, alternating)
      .to(e.builder.getI16Type());
}

void multiplyPairs(GemmEmitter &e, ArrayRef<Val> rows,
                   function_ref<Val(Val)> offsetOf, PairPanel panel,
                   function_ref<void(int64_t, Val, Val)> use) {
  int64_t lanes = pairLanes(e);
  int64_t vectors = std::min<int64_t>(2, kPanelWidth / lanes);
  auto multiplyColumns = [&](Val column) {
    Val start = panel.offset + column * 2;
    Vals zeros(rows.size() * vectors, zeroSums(e));
    Vals sums = e.loop(0, panel.steps, 1, zeros, [&](Val step, Vals sums) {
      Val offset = offsetOf(step), place = start + step * kStepSize;
      Vals weights;
      for (int64_t v = 0; v < vectors; ++v)
        weights.push_back(
            e.loadVector(panel.buffer, {place + v * 2 * lanes}, 2 * lanes));
      Val *sum = sums.begin();
      for (Val row : rows) {
        Val pair = loadRepeatedPair(e, row, offset);
        for (Val weight : weights) {
          *sum = addProducts(e, *sum, pair, weight);
          ++sum;
        }
      }
      return sums;
    });
    for (int64_t i = 0; i < std::ssize(sums); ++i) {
      Val at = column + i % vectors * lanes;
      use(i / vectors, at, finishSums(e, sums[i]));
    }
  };
  if (vectors * lanes == kPanelWidth)
    return multiplyColumns(e.index(0));
  e.loop(0, kPanelWidth, vectors * lanes, multiplyColumns);
}

void forEachPairStrip(GemmEmitter &e, Val rows,
                      function_ref<void(Val, int64_t)> body) {
  Val start = e.index(0);
  for (int64_t height : {kPairStripRows, int64_t{4}, int64_t{1}}) {
    Val end = start + roundDown(rows - start, height);
    e.loop(start, end, height, [&](Val row) { body(row, height); });
    start = end;
  }
}

void storeAsFloats(Val sums, Val buffer, Val position, Val count, Val adds) {
  Emitter &e = sums.emitter();
  int64_t lanes = sums.lanes();
  Val values = sums.to(buffer.elementType());
  auto storeWhole = [&] {
    auto added = [&] {
      return Vals{values + e.loadVector(buffer, {position}, lanes)};
    };
    e.store(e.choose(adds, added, [&] { return Vals{values}; })[0], buffer,
            {position});
  };
  e.when(count >= lanes, storeWhole, [&] {
    Val mask = e.firstLanes(count, lanes);
    Val old = e.loadMasked(buffer, {position}, mask & adds);
    e.storeMasked(values + old, buffer, {position}, mask);
  });
}

} // namespace mlarr
