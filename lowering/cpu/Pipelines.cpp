#include "lowering/cpu/Passes.h"
#include "lowering/gemm/Passes.h"
#include "lowering/math/Passes.h"

#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassRegistry.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;

namespace mlarr {
namespace {

#define GEN_PASS_REGISTRATION
#include "lowering/cpu/Passes.h.inc"

struct TargetOptions : PassPipelineOptions<TargetOptions> {
  Option<std::string> target{*this, "target",
                             llvm::cl::desc("The CPU to generate code for"),
                             llvm::cl::init("x86-64-v3")};
};

struct LlvmOptions : PassPipelineOptions<LlvmOptions> {
  Option<std::string> target{*this, "target",
                             llvm::cl::desc("The CPU to generate code for"),
                             llvm::cl::init("x86-64-v3")};
  Option<bool> markSteps{*this, "mark-steps",
                         llvm::cl::desc("Instrument for the profiler")};
};

// Neither pipeline canonicalizes. That would merge and inline parallel loops,
// and it costs much of a small kernel's compile time.
void buildLoopsPipeline(OpPassManager &pm, const TargetOptions &options) {
  pm.addPass(createMergeSums());
  pm.addPass(createBufferize());
  pm.addPass(createTileRows());
  pm.addPass(createLowerContractions({options.target}));
  pm.addPass(createPlaceResults());
  // Before the generics go, because it may add copies.
  pm.addPass(createReleaseBuffers());
  pm.addPass(createLowerGenerics({options.target}));
  pm.addPass(createLowerMath({options.target}));
  pm.addPass(createCSEPass());
}

void buildLlvmPipeline(OpPassManager &pm, const LlvmOptions &options) {
  pm.addPass(createAdoptKernelAbi());
  if (options.markSteps)
    pm.addPass(createMarkSteps());
  pm.addPass(createOutlineTasks());
  pm.addPass(createConvertToLlvm({options.target}));
}

} // namespace

void registerCpuLowering() {
  registerCpuPasses();
  PassPipelineRegistration<TargetOptions>(
      "mlarr-loops-pipeline", "Lower linalg on tensors to vector loops",
      buildLoopsPipeline);
  PassPipelineRegistration<LlvmOptions>(
      "mlarr-llvm-pipeline", "Lower vector loops to a kernel in LLVM",
      buildLlvmPipeline);
}

std::optional<Target> findTarget(StringRef name, Location loc) {
  std::optional<Target> target = targetNamed(name);
  if (!target)
    emitError(loc) << "unknown target '" << name << "'";
  return target;
}

} // namespace mlarr
