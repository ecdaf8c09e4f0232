#include "lowering/math/MathEmitter.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace mlarr {
namespace {

/// `count` lanes of `x` from `first` on. The last lane repeats as padding,
/// since any other value might send SLEEF down a slow path.
Val slice(Val x, int64_t first, int64_t count) {
  if (!x.lanes())
    return x.broadcast(count);
  SmallVector<int64_t> mask;
  for (int64_t i = 0; i < count; ++i)
    mask.push_back(std::min(first + i, x.lanes() - 1));
  return x.emitter().emit<vector::ShuffleOp>(x, x, mask);
}

/// The first `count` lanes of `a` followed by `b`, which is no longer than `a`.
Val join(Val a, Val b, int64_t count) {
  // Upstream lowers a shuffle of unequal lengths one element at a time.
  return a.emitter().emit<vector::ShuffleOp>(
      a, slice(b, 0, a.lanes()), llvm::to_vector(llvm::seq<int64_t>(count)));
}

StringRef sleefExtension(const Target &target) {
  if (target.isArm())
    return "advsimd";
  if (target.vectorBits == 512)
    return "avx512f";
  return target.vectorBits == 256 ? "avx2" : "sse4";
}

} // namespace

Val MathEmitter::mulAdd(Val a, Operand b, Operand c) {
  if (!target.hasFma)
    return a * b + c;
  return emit<math::FmaOp>(a, b.as(*this, a.type()), c.as(*this, a.type()));
}

Val MathEmitter::polynomial(Val x, ArrayRef<double> coefficients) {
  Val sum = constant(x.type(), coefficients.back());
  for (double coefficient : llvm::reverse(coefficients.drop_back()))
    sum = mulAdd(sum, x, coefficient);
  return sum;
}

Val MathEmitter::sqrt(Val x) { return emit<math::SqrtOp>(x); }

Val MathEmitter::floor(Val x) { return emit<math::FloorOp>(x); }

Val MathEmitter::roundEven(Val x) { return emit<math::RoundEvenOp>(x); }

Val MathEmitter::copySign(Operand magnitude, Val sign) {
  return emit<math::CopySignOp>(magnitude.as(*this, sign.type()), sign);
}

Val MathEmitter::repair(Val usual, Val rare, function_ref<Val()> repaired) {
  Val needed = rare;
  if (rare.lanes())
    needed = emit<vector::ReductionOp>(vector::CombiningKind::OR, rare);
  return choose(
      needed, [&] { return Vals{select(rare, repaired(), usual)}; },
      [&] { return Vals{usual}; })[0];
}

Val MathEmitter::library(StringRef name, ArrayRef<Val> operands,
                         StringRef accuracy) {
  int64_t lanes = operands[0].lanes();
  int64_t width =
      target.lanes(operands[0].elementType().getIntOrFloatBitWidth());
  auto callAt = [&](int64_t first) {
    Vals registers;
    for (Val operand : operands)
      registers.push_back(slice(operand, first, width));
    return callSleef(name, registers, accuracy);
  };
  Val result = callAt(0);
  if (!lanes)
    return result.lane(0);
  for (int64_t first = width; first < lanes; first += width)
    result = join(result, callAt(first), first + width);
  return slice(result, 0, lanes);
}

Val MathEmitter::callSleef(StringRef name, ArrayRef<Val> registers,
                           StringRef accuracy) {
  Val first = registers[0];
  // In the default versions of these, one large lane changes how the others are
  // reduced. SLEEF's reproducible versions keep the lanes apart.
  StringRef version;
  if (name == "sin" || name == "cos" || name == "tan")
    version = target.hasFma ? "finz_" : "cinz_";
  std::string symbol =
      llvm::formatv("Sleef_{0}{1}{2}{3}_{4}{5}", version, name,
                    first.elementType().isF32() ? "f" : "d", first.lanes(),
                    accuracy, sleefExtension(target));
  return call(symbol, registers);
}

Val MathEmitter::call(StringRef symbol, ArrayRef<Val> operands) {
  Val first = operands[0];
  auto callee = symbols.lookup<func::FuncOp>(symbol);
  if (!callee) {
    SmallVector<Type> inputs(operands.size(), first.type());
    callee = func::FuncOp::create(
        loc, symbol, builder.getFunctionType(inputs, first.type()));
    callee.setPrivate();
    callee->setAttr("llvm.readnone", builder.getUnitAttr());
    symbols.insert(callee);
  }
  return (*this)(create<func::CallOp>(callee, unwrap(operands)).getResult(0));
}

} // namespace mlarr
