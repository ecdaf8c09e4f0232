#pragma once

#include "llvm/IR/Module.h"

namespace mlarr {

/// LLVM 19's optimizer may take `fabs(x) > 0` for `x > 0`, and so compute
/// `maximum(abs(x), 0)` as 0 for a negative x (llvm-project issue 152824).
/// While this lives, a float comparison that could be of that form sees its
/// operands only through fences.
class ComparisonFences {
public:
  explicit ComparisonFences(llvm::Module &module);
  ComparisonFences(const ComparisonFences &) = delete;
  /// Removes them, so that instruction selection finds its minima and maxima.
  ~ComparisonFences();

private:
  llvm::Module &module;
};

} // namespace mlarr
