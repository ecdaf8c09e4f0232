#include "lowering/graph/Passes.h"
#include "lowering/sparse/Passes.h"

#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassRegistry.h"

using namespace mlir;

namespace mlarr {
namespace {

#define GEN_PASS_REGISTRATION
#include "lowering/sparse/Passes.h.inc"

/// Upstream's strategies, as far as they name outermost loops.
enum class Parallelization { None, DenseOuterLoop, AnyStorageOuterLoop };

struct SparsifyOptions : PassPipelineOptions<SparsifyOptions> {
  Option<Parallelization> parallelization{
      *this, "parallelization", llvm::cl::desc("The loops that use threads"),
      llvm::cl::init(Parallelization::AnyStorageOuterLoop),
      llvm::cl::values(
          clEnumValN(Parallelization::None, "none", "None"),
          clEnumValN(Parallelization::DenseOuterLoop, "dense-outer-loop",
                     "Outermost loops over a dense level"),
          clEnumValN(Parallelization::AnyStorageOuterLoop,
                     "any-storage-outer-loop", "All outermost loops"))};
  Option<bool> balance{*this, "balance",
                       llvm::cl::desc("Give tasks equally many entries"),
                       llvm::cl::init(true)};
  Option<unsigned> prefetch{
      *this, "prefetch-distance",
      llvm::cl::desc("How many entries to look ahead; 0 for none"),
      llvm::cl::init(8)};
  Option<unsigned> lanes{
      *this, "vector-length",
      llvm::cl::desc("Lanes in a vector of f32; 0 or 1 for scalar loops"),
      llvm::cl::init(8)};
  Option<unsigned> registers{
      *this, "registers",
      llvm::cl::desc("The most vectors that a pass over the entries computes"),
      llvm::cl::init(8)};
};

void buildStoragePipeline(OpPassManager &pm) {
  pm.addPass(createHideStorage());
  pm.addPass(createAssignLayouts());
  pm.addPass(createDecomposeOps({.beforeGradients = true}));
  pm.addPass(createDifferentiateOps());
  // Sizes are traced to the arguments, so that no query keeps a dense tensor.
  pm.addPass(createSimplifyOps());
  pm.addPass(createInferStorage());
}

void buildSparsePipeline(OpPassManager &pm) {
  pm.addPass(createLowerSparseOps());
  pm.addPass(createSimplifyOps());
}

void buildSparsifyPipeline(OpPassManager &pm, const SparsifyOptions &options) {
  pm.addPass(createSparsifyKernels());
  pm.addPass(createCountThenFill());
  pm.addPass(createPrefetchRows({options.prefetch}));
  Parallelization strategy = options.parallelization;
  if (strategy != Parallelization::None)
    pm.addPass(createBalanceLoops(
        {strategy == Parallelization::AnyStorageOuterLoop, options.balance}));
  pm.addPass(createVectorizeKernels({options.lanes, options.registers}));
}

} // namespace

void registerSparseLowering() {
  registerSparsePasses();
  PassPipelineRegistration<>("mlarr-storage-pipeline",
                             "Differentiate, and infer storage types",
                             buildStoragePipeline);
  PassPipelineRegistration<>("mlarr-sparse-pipeline",
                             "Lower sparse ops to dense ops and kernels",
                             buildSparsePipeline);
  PassPipelineRegistration<SparsifyOptions>(
      "mlarr-sparsify-pipeline", "Lower kernels to parallel vector loops",
      buildSparsifyPipeline);
}

} // namespace mlarr
