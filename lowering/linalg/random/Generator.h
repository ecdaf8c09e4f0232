// What the samplers that try repeatedly are written with. All is scalar `f64`.
#pragma once

#include "lowering/support/Emitter.h"

namespace mlarr::sampling {

Val exp(Val x);
Val expm1(Val x);
Val log(Val x);
Val log1p(Val x);
Val sqrt(Val x);
Val floor(Val x);

/// The outcome of one pass through a loop.
struct Pass {
  Val again;
  Vals state;
};

/// Runs `body` once, and then for as long as it asks. Returns the last state.
Vals repeat(llvm::ArrayRef<Val> initial, llvm::function_ref<Pass(Vals)> body);

/// One element's own endless stream: xoroshiro128++, started from the element's
/// Philox block.
class Generator {
public:
  /// Takes `i64`s.
  Generator(Val position, Val stream, Val seed);

  Val bits();
  /// In (0, 1].
  Val uniform();
  Val normal();

  /// `sampling::repeat` for a body that draws.
  Vals repeat(llvm::ArrayRef<Val> initial, llvm::function_ref<Pass(Vals)> body);
  /// Draws from one of two samplers. No draw may follow.
  Val finishWith(Val condition, llvm::function_ref<Val(Generator)> then,
                 llvm::function_ref<Val(Generator)> otherwise) const;

private:
  Val first, second;
};

} // namespace mlarr::sampling
