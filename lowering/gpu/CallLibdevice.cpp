#include "lowering/gpu/Passes.h"
#include "lowering/math/Functions.h"

#include "llvm/ADT/StringSet.h"

using namespace mlir;

namespace mlarr {

#define GEN_PASS_DEF_CALLLIBDEVICE
#include "lowering/gpu/Passes.h.inc"

namespace device {
namespace {

/// What `MathEmitter` needs to know of a GPU: it has FMA.
constexpr Target kDeviceMath{"nvptx", 0, 0, /*hasFma=*/true, /*hasF16c=*/true};

class LibdeviceEmitter : public MathEmitter {
public:
  LibdeviceEmitter(OpBuilder &builder, Location loc, SymbolTable &symbols)
      : MathEmitter(builder, loc, kDeviceMath, symbols) {}

  Val library(StringRef name, ArrayRef<Val> operands, StringRef = {}) override {
    return call(
        ("__nv_" + name + (operands[0].type().isF32() ? "f" : "")).str(),
        operands);
  }
};

std::optional<Val> emitFunction(LibdeviceEmitter &m, StringRef name,
                                ArrayRef<Val> x) {
  static const llvm::StringSet<> direct = {
      "acos", "acosh",     "asin", "asinh", "atan", "atan2",  "atanh",
      "cbrt", "cos",       "cosh", "erf",   "erfc", "erfinv", "exp",
      "exp2", "expm1",     "fmod", "hypot", "log",  "log10",  "log1p",
      "log2", "nextafter", "pow",  "sin",   "sinh", "tan",    "tanh"};
  if (name == "fma")
    return m.mulAdd(x[0], x[1], x[2]);
  if (direct.contains(name))
    return m.library(name, x);
  // These cancel for negative arguments, which f32 alone would not survive.
  Val wide = x[0].to(m.builder.getF64Type());
  if (name == "lgamma" || name == "tgamma")
    return m.library(name, wide).to(x[0].type());
  if (name == "digamma" || name == "trigamma")
    return (name == "digamma" ? emitDigammaF64 : emitTrigammaF64)(m, wide).to(
        x[0].type());
  return std::nullopt;
}

/// LLVM 19 asks PTX for a `max.NaN.f64`, which does not exist.
Val emitExtreme(Val a, Val b, bool isMax) {
  return select((a != a) | (isMax ? a > b : a < b), a, b);
}

LogicalResult expand(Operation *op, SymbolTable &symbols) {
  std::optional<StringRef> name = functionOf(op);
  if (!name && !(isa<arith::MaximumFOp, arith::MinimumFOp>(op) &&
                 op->getResult(0).getType().isF64()))
    return success();
  Type type = op->getResult(0).getType();
  if (!type.isF32() && !type.isF64())
    return op->emitOpError("needs scalars of f32 or f64");
  OpBuilder builder(op);
  LibdeviceEmitter m(builder, op->getLoc(), symbols);
  Vals x = m.wrap(op->getOperands());
  std::optional<Val> result =
      name ? emitFunction(m, *name, x)
           : emitExtreme(x[0], x[1], isa<arith::MaximumFOp>(op));
  if (!result)
    return op->emitOpError("has no lowering for '") << *name << "'";
  op->getResult(0).replaceAllUsesWith(*result);
  op->erase();
  return success();
}

struct CallLibdevicePass : impl::CallLibdeviceBase<CallLibdevicePass> {
  void runOnOperation() override {
    SmallVector<Operation *> ops;
    getOperation().walk([&](gpu::LaunchOp launch) {
      launch.walk([&](Operation *op) { ops.push_back(op); });
    });
    SymbolTable symbols(getOperation());
    for (Operation *op : ops)
      if (failed(expand(op, symbols)))
        return signalPassFailure();
  }
};

} // namespace
} // namespace device
} // namespace mlarr
