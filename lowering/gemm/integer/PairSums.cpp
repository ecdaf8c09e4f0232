// x86 has one instruction for a pair. NEON multiplies and adds single elements,
// so there the halves of a pair have sums of their own until the end.

#include "lowering/gemm/integer/PairSums.h"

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

} // namespace

Val PairSums::zero() const {
  int64_t count = e.target.isArm() ? 2 * lanes : lanes;
  return e.constant(vectorOf(e.builder.getI32Type(), count), 0);
}

Val PairSums::loadRepeated(Val buffer, Val position) const {
  Val word = e.emit<vector::BitCastOp>(vectorOf(e.builder.getI32Type(), 1),
                                       e.loadVector(buffer, {position}, 2));
  SmallVector<int64_t> first(lanes, 0);
  return e.emit<vector::BitCastOp>(
      vectorOf(e.element, 2 * lanes),
      e.emit<vector::ShuffleOp>(word, word, first));
}

Val PairSums::add(Val sums, Val left, Val right) const {
  if (e.target.isArm()) {
    Val wide = left.to(sums.elementType());
    return sums + wide * right.to(sums.elementType());
  }
  auto products = e.create<LLVM::CallIntrinsicOp>(
      sums.type(), pairProductIntrinsic(e.target), ValueRange{left, right});
  return sums + e(products.getResult(0));
}

Val PairSums::total(Val sums) const {
  if (!e.target.isArm())
    return sums;
  auto halves = [&](int64_t half) {
    auto places = llvm::map_to_vector(
        llvm::seq(lanes), [&](int64_t lane) { return 2 * lane + half; });
    return e.emit<vector::ShuffleOp>(sums, sums, places);
  };
  Val first = halves(0);
  return first + halves(1);
}

} // namespace mlarr
