#include "lowering/linalg/Passes.h"

#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassRegistry.h"

using namespace mlir;

namespace mlarr {
namespace {

#define GEN_PASS_REGISTRATION
#include "lowering/linalg/Passes.h.inc"

void buildLinalgPipeline(OpPassManager &pm) {
  pm.addPass(createConvertToLinalg());
  pm.addPass(createFuseLoops());
  // Fusion delays reads, so only now is it known which one is the last.
  pm.addPass(createReuseBuffers());
}

} // namespace

void registerLinalgLowering() {
  registerLinalgPasses();
  PassPipelineRegistration<>("mlarr-linalg-pipeline",
                             "Lower primitive ops to fused linalg on tensors",
                             buildLinalgPipeline);
}

} // namespace mlarr
