// One element of each `mlarr.random_*` primitive, in `i64` or `f64`.
#pragma once

#include "lowering/linalg/random/Generator.h"

namespace mlarr::sampling {

// Counts.cpp
Val integer(Generator generator, Val low, Val high);
Val poisson(Generator generator, Val rate);
Val binomial(Generator generator, Val trials, Val probability);

// Gamma.cpp
Val logGamma(Generator generator, Val alpha);
/// `mlarr.log_gamma_slope`, for any float type.
Val logGammaSlope(Val alpha, Val logSample);

} // namespace mlarr::sampling
