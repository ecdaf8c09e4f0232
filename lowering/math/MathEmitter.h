#pragma once

#include "lowering/support/Emitter.h"
#include "lowering/support/Target.h"

#include "mlir/IR/SymbolTable.h"

#include <limits>

namespace mlarr {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

/// The parts that math functions are made of, for scalars and vectors alike.
class MathEmitter : public Emitter {
public:
  MathEmitter(mlir::OpBuilder &builder, mlir::Location loc, Target target,
              mlir::SymbolTable &symbols)
      : Emitter(builder, loc), target(target), symbols(symbols) {}
  virtual ~MathEmitter() = default;

  /// `a * b + c`, rounded once if the target can.
  Val mulAdd(Val a, Operand b, Operand c);
  /// The coefficients start with the constant term.
  Val polynomial(Val x, llvm::ArrayRef<double> coefficients);
  Val sqrt(Val x);
  Val floor(Val x);
  Val roundEven(Val x);
  Val copySign(Operand magnitude, Val sign);

  /// `repaired()` where `rare` holds and `usual` elsewhere. The code of
  /// `repaired` runs only if some lane needs it.
  Val repair(Val usual, Val rare, llvm::function_ref<Val()> repaired);

  /// On a CPU, calls SLEEF once for each register of the operands. `accuracy`
  /// is the tag in its symbols: "u10" is within 1.0 ULP, and exact functions
  /// have none.
  virtual Val library(llvm::StringRef name, llvm::ArrayRef<Val> operands,
                      llvm::StringRef accuracy = "u10");

  const Target target;

protected:
  /// Calls a pure function whose result has the type of its operands.
  Val call(llvm::StringRef symbol, llvm::ArrayRef<Val> operands);

private:
  Val callSleef(llvm::StringRef name, llvm::ArrayRef<Val> registers,
                llvm::StringRef accuracy);

  mlir::SymbolTable &symbols;
};

} // namespace mlarr
