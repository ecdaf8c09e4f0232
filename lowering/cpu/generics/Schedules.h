// The loop structures that generics become. Each may reorder the nest's loops.
#pragma once

#include "lowering/cpu/generics/LoopNest.h"

namespace mlarr {

void emitElementwise(LoopNest &nest);

/// Also erases the fills that give the results their initial values.
void emitReduction(LoopNest &nest);

/// Runs the body on scalars, in order and on one thread. That is right for any
/// generic, so it serves those that the other schedules cannot take.
void emitSequential(LoopNest &nest);

} // namespace mlarr
