// Math functions that are more than one call of SLEEF. All keep the special
// values of C99, or of SciPy where C has no such function.

#pragma once

#include "lowering/math/MathEmitter.h"

namespace mlarr {

/// The C name of the function that `op` computes, unless LLVM has exact
/// instructions for it or it is no math op.
std::optional<llvm::StringRef> functionOf(mlir::Operation *op);

// Elementary.cpp: inline code for f32, within 2 ULP.
Val emitErfF32(MathEmitter &m, Val x);
Val emitExpF32(MathEmitter &m, Val x);
Val emitLogF32(MathEmitter &m, Val x);
Val emitTanhF32(MathEmitter &m, Val x);

// RangeRepairs.cpp: SLEEF, extended to the arguments that it gets wrong.
Val emitSinhOrCosh(MathEmitter &m, llvm::StringRef name, Val x);
Val emitAsinhOrAcosh(MathEmitter &m, llvm::StringRef name, Val x);
Val emitLog1p(MathEmitter &m, Val x);
Val emitFmod(MathEmitter &m, Val x, Val y);
Val emitLgammaF64(MathEmitter &m, Val x);
Val emitTgammaF64(MathEmitter &m, Val x);

// Special.cpp: what SLEEF lacks.
Val emitErfinv(MathEmitter &m, Val x);
Val emitDigammaF64(MathEmitter &m, Val x);
Val emitTrigammaF64(MathEmitter &m, Val x);

} // namespace mlarr
