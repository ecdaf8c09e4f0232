// Fusion first plans every nest and then writes each one once. Upstream's
// patterns fuse one pair at a time, which copies the growing body each time and
// cannot see that the branches of a diamond meet again.

#include "lowering/linalg/NestBuilder.h"
#include "lowering/linalg/Passes.h"
#include "lowering/linalg/fusion/Plan.h"

using namespace mlir;

namespace mlarr {

#define GEN_PASS_DEF_FUSELOOPS
#include "lowering/linalg/Passes.h.inc"

namespace {

struct FuseLoopsPass : impl::FuseLoopsBase<FuseLoopsPass> {
  void runOnOperation() override {
    for (auto function : getOperation().getOps<func::FuncOp>()) {
      if (!function.getBody().hasOneBlock())
        continue;
      for (Block *block : tensorBlocks(function)) {
        fusion::emitPlan(fusion::planFusion(*block));
        eraseDeadOps(*block);
      }
    }
  }
};

} // namespace
} // namespace mlarr
