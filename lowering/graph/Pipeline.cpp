#include "lowering/graph/Passes.h"

#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassRegistry.h"

using namespace mlir;

namespace mlarr {
namespace {

#define GEN_PASS_REGISTRATION
#include "lowering/graph/Passes.h.inc"

// Nothing is simplified before differentiation: the `floor` of an integer folds
// away, and would no longer stop its gradient.
void buildGraphPipeline(OpPassManager &pm) {
  pm.addPass(createAssignLayouts());
  pm.addPass(createDecomposeOps({.beforeGradients = true}));
  pm.addPass(createDifferentiateOps());
  // While activations are whole, so that their insides are never residuals.
  pm.addPass(createSplitBackward());
  pm.addPass(createDecomposeOps());
  pm.addPass(createSimplifyOps());
  pm.addPass(createBatchProducts());
  pm.addPass(createPackFactors());
  pm.addPass(createNarrowOps());
  pm.addPass(createSinkBroadcasts());
  pm.addPass(createExposeIntegerFactors());
  pm.addPass(createCheckPrimitives());
}

} // namespace

void registerGraphLowering() {
  registerGraphPasses();
  PassPipelineRegistration<>("mlarr-graph-pipeline",
                             "Differentiate, and decompose to primitives",
                             buildGraphPipeline);
}

} // namespace mlarr
