#include "dialect/ir/Dialect.h"
#include "lowering/math/Functions.h"
#include "lowering/math/NarrowFloats.h"
#include "lowering/math/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/StringSwitch.h"

using namespace mlir;

namespace mlarr {

#define GEN_PASS_DEF_LOWERMATH
#include "lowering/math/Passes.h.inc"

std::optional<StringRef> functionOf(Operation *op) {
  if (auto call = dyn_cast<MathCallOp>(op))
    return call.getFunction();
  if (isa<arith::RemFOp>(op))
    return "fmod";
  if (isa<math::PowFOp>(op))
    return "pow";
  if (!isa_and_nonnull<math::MathDialect>(op->getDialect()) ||
      isa<math::AbsFOp, math::AbsIOp, math::CeilOp, math::CopySignOp,
          math::CountLeadingZerosOp, math::CountTrailingZerosOp, math::CtPopOp,
          math::FloorOp, math::RoundEvenOp, math::RoundOp, math::RsqrtOp,
          math::SqrtOp, math::TruncOp>(op))
    return std::nullopt;
  return op->getName().stripDialect();
}

namespace {

using Unary = Val (*)(MathEmitter &, Val);

/// The accuracy tag of a SLEEF function that is right for every argument.
std::optional<StringRef> sleefAccuracy(StringRef name, size_t arity) {
  llvm::StringSwitch<std::optional<StringRef>> tag(name);
  if (arity == 2)
    return tag.Cases("atan2", "pow", "u10")
        .Case("hypot", "u05")
        .Case("nextafter", "")
        .Default(std::nullopt);
  if (arity == 1)
    return tag.Cases("sin", "cos", "tan", "asin", "acos", "atan", "u10")
        .Cases("exp", "exp2", "expm1", "log", "log2", "log10", "u10")
        .Cases("tanh", "atanh", "cbrt", "erf", "u10")
        .Case("erfc", "u15")
        .Default(std::nullopt);
  return std::nullopt;
}

std::optional<Val> emitUnary(MathEmitter &m, StringRef name, Val x) {
  Unary inlineF32 = llvm::StringSwitch<Unary>(name)
                        .Case("erf", emitErfF32)
                        .Case("exp", emitExpF32)
                        .Case("log", emitLogF32)
                        .Case("tanh", emitTanhF32)
                        .Default(nullptr);
  if (inlineF32 && x.elementType().isF32())
    return inlineF32(m, x);

  // These cancel for negative arguments, which f32 alone would not survive.
  Unary inF64 = llvm::StringSwitch<Unary>(name)
                    .Case("lgamma", emitLgammaF64)
                    .Case("tgamma", emitTgammaF64)
                    .Case("digamma", emitDigammaF64)
                    .Case("trigamma", emitTrigammaF64)
                    .Default(nullptr);
  if (inF64)
    return inF64(m, x.to(m.builder.getF64Type())).to(x.elementType());

  if (name == "sinh" || name == "cosh")
    return emitSinhOrCosh(m, name, x);
  if (name == "asinh" || name == "acosh")
    return emitAsinhOrAcosh(m, name, x);
  if (name == "log1p")
    return emitLog1p(m, x);
  if (name == "erfinv")
    return emitErfinv(m, x);
  return std::nullopt;
}

std::optional<Val> emitFunction(MathEmitter &m, StringRef name,
                                ArrayRef<Val> x) {
  if (name == "fma" && x.size() == 3)
    return m.mulAdd(x[0], x[1], x[2]);
  if (name == "fmod" && x.size() == 2)
    return emitFmod(m, x[0], x[1]);
  if (x.size() == 1)
    if (std::optional<Val> result = emitUnary(m, name, x[0]))
      return result;
  if (std::optional<StringRef> accuracy = sleefAccuracy(name, x.size()))
    return m.library(name, x, *accuracy);
  return std::nullopt;
}

bool isSupported(Type type) {
  if (auto vector = dyn_cast<VectorType>(type))
    return vector.getRank() == 1 && isSupported(vector.getElementType());
  return type.isF32() || type.isF64();
}

LogicalResult lowerFunction(Operation *op, Target target,
                            SymbolTable &symbols) {
  if (!llvm::all_of(op->getOperandTypes(), isSupported))
    return op->emitOpError("needs scalars or 1-D vectors of f32 or f64");
  OpBuilder builder(op);
  MathEmitter m(builder, op->getLoc(), target, symbols);
  StringRef name = *functionOf(op);
  std::optional<Val> result = emitFunction(m, name, m.wrap(op->getOperands()));
  if (!result)
    return op->emitOpError("has no lowering for '")
           << name << "' with " << op->getNumOperands() << " operands";
  op->getResult(0).replaceAllUsesWith(*result);
  op->erase();
  return success();
}

struct LowerMath : impl::LowerMathBase<LowerMath> {
  using LowerMathBase::LowerMathBase;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    std::optional<Target> target = targetNamed(targetName);
    if (!target) {
      module.emitError("unknown target '") << targetName << "'";
      return signalPassFailure();
    }
    if (failed(lowerNarrowFloats(module, *target)))
      return signalPassFailure();

    SmallVector<Operation *> ops;
    module.walk([&](Operation *op) {
      if (functionOf(op))
        ops.push_back(op);
    });
    SymbolTable symbols(module);
    for (Operation *op : ops)
      if (failed(lowerFunction(op, *target, symbols)))
        return signalPassFailure();
  }
};

} // namespace
} // namespace mlarr
