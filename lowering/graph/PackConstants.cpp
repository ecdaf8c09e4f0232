#include "dialect/ir/Filters.h"
#include "lowering/graph/Passes.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace mlir;

namespace mlarr {

#define GEN_PASS_DEF_PACKCONSTANTS
#include "lowering/graph/Passes.h.inc"

namespace {

struct PackConstants : impl::PackConstantsBase<PackConstants> {
  void runOnOperation() override {}
};

} // namespace
} // namespace mlarr
