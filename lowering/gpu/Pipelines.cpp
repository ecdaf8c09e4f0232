#include "lowering/gpu/Pipelines.h"

#include "lowering/cpu/Passes.h"
#include "lowering/gpu/Passes.h"

#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassRegistry.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;

namespace mlarr {

#define GEN_PASS_DEF_CHOOSEGPU
#include "lowering/gpu/Passes.h.inc"

namespace {

#define GEN_PASS_REGISTRATION
#include "lowering/gpu/Passes.h.inc"

struct ChooseGpuPass : impl::ChooseGpuBase<ChooseGpuPass> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (!device::gpuNamed(target)) {
      emitError(module.getLoc()) << "unknown GPU '" << target << "'";
      return signalPassFailure();
    }
    module->setAttr(device::kGpuAttr, StringAttr::get(&getContext(), target));
  }
};

struct GpuOptions : PassPipelineOptions<GpuOptions> {
  Option<std::string> target{*this, "target",
                             llvm::cl::desc("The GPU to generate code for"),
                             llvm::cl::init("sm_80")};
};

/// Registers a pipeline that chooses the GPU and then runs `build`'s passes.
void registerForGpu(StringRef name, StringRef description,
                    std::function<void(OpPassManager &)> build) {
  PassPipelineRegistration<GpuOptions>(
      name, description, [=](OpPassManager &pm, const GpuOptions &options) {
        pm.addPass(createChooseGpu({options.target}));
        build(pm);
      });
}

auto sharedPipeline(StringRef name) {
  return [=](OpPassManager &pm) { (void)parsePassPipeline(name, pm); };
}

void buildGpuLoopsPipeline(OpPassManager &pm) {
  pm.addPass(createBufferize());
  pm.addPass(createInsertTransfers());
  pm.addPass(createLaunchProducts());
  pm.addPass(createLaunchRows());
  pm.addPass(createPlaceResults());
  // Before the generics go, because it may add copies.
  pm.addPass(createReleaseBuffers());
  pm.addPass(createLaunchNests());
  pm.addPass(createCallLibdevice());
  pm.addPass(createCSEPass());
}

void buildGpuLlvmPipeline(OpPassManager &pm) {
  pm.addPass(createAdoptKernelAbi());
  pm.addPass(createOutlineTasks());
  pm.addPass(createOutlineLaunches());
  pm.addPass(createConvertToNvvm());
  pm.addPass(createConvertToLlvm({device::kHostTarget.str()}));
}

} // namespace

void registerGpuLowering() {
  registerGpuPasses();
  registerForGpu("mlarr-gpu-sparse-pipeline",
                 "Lower sparse ops to dense ops and launches",
                 sharedPipeline("mlarr-sparse-pipeline"));
  registerForGpu("mlarr-gpu-linalg-pipeline",
                 "Lower primitive ops to fused linalg and launches",
                 sharedPipeline("mlarr-linalg-pipeline"));
  registerForGpu("mlarr-gpu-loops-pipeline",
                 "Lower linalg on tensors to launches", buildGpuLoopsPipeline);
  registerForGpu("mlarr-gpu-llvm-pipeline",
                 "Lower launches to NVVM, and the host's code to LLVM",
                 buildGpuLlvmPipeline);
}

} // namespace mlarr
