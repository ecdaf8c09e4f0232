#include "lowering/cpu/Passes.h"
#include "lowering/cpu/Shrink.h"

#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/FuncToLLVM/ConvertFuncToLLVM.h"
#include "mlir/Conversion/LLVMCommon/ConversionTarget.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/MemRefToLLVM/MemRefToLLVM.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Vector/Transforms/LoweringPatterns.h"

using namespace mlir;

namespace mlarr {

#define GEN_PASS_DEF_CONVERTTOLLVM
#include "lowering/cpu/Passes.h.inc"

namespace {

/// Upstream's conversions, built once for all the runs of a pass.
struct Conversion {
  explicit Conversion(MLIRContext *context) : types(context) {
    RewritePatternSet set(context);
    populateSCFToControlFlowConversionPatterns(set);
    arith::populateCeilFloorDivExpandOpsPatterns(set);
    vector::populateVectorBroadcastLoweringPatterns(set);
    populateVectorToLLVMConversionPatterns(types, set);
    populateFinalizeMemRefToLLVMConversionPatterns(types, set);
    populateMathToLLVMConversionPatterns(types, set);
    populateFuncToLLVMConversionPatterns(types, set);
    arith::populateArithToLLVMConversionPatterns(types, set);
    cf::populateControlFlowToLLVMConversionPatterns(types, set);
    ub::populateUBToLLVMConversionPatterns(types, set);
    patterns = std::move(set);

    RewritePatternSet forLoops(context);
    populateSCFToControlFlowConversionPatterns(forLoops);
    loopPatterns = std::move(forLoops);
  }

  LLVMTypeConverter types;
  FrozenRewritePatternSet patterns, loopPatterns;
};

/// Anywhere else, a loop would take more of the stack in each iteration.
void hoistStackAllocations(func::FuncOp function) {
  SmallVector<Operation *> allocations;
  function.walk([&](Operation *op) {
    if (isa<memref::AllocaOp, LLVM::AllocaOp>(op) &&
        llvm::all_of(op->getOperands(), [](Value size) {
          return matchPattern(size, m_Constant());
        }))
      allocations.push_back(op);
  });
  for (Operation *op : llvm::reverse(allocations)) {
    op->moveBefore(&function.front(), function.front().begin());
    for (OpOperand &size : op->getOpOperands())
      size.set(OpBuilder(op).clone(*size.get().getDefiningOp())->getResult(0));
  }
}

/// Removes the casts between old and new types, which all come in chains that
/// lead back to the type they started from.
LogicalResult removeCasts(ModuleOp module) {
  SmallVector<UnrealizedConversionCastOp> casts;
  module.walk([&](UnrealizedConversionCastOp op) { casts.push_back(op); });
  for (UnrealizedConversionCastOp op : casts) {
    Value result = op.getResult(0), origin = result;
    while (auto source = origin.getDefiningOp<UnrealizedConversionCastOp>())
      origin = source.getOperand(0);
    if (origin.getType() == result.getType())
      result.replaceAllUsesWith(origin);
  }
  for (UnrealizedConversionCastOp op : casts)
    if (!llvm::all_of(op->getUsers(),
                      llvm::IsaPred<UnrealizedConversionCastOp>))
      return op.emitError("a value has no type in the LLVM dialect");
  for (UnrealizedConversionCastOp op : casts) {
    op->dropAllUses();
    op.erase();
  }
  return success();
}

struct ConvertToLlvmPass : impl::ConvertToLlvmBase<ConvertToLlvmPass> {
  using Base::Base;

  void getDependentDialects(DialectRegistry &registry) const override {
    Base::getDependentDialects(registry);
    registry.insert<cf::ControlFlowDialect>();
  }

  LogicalResult initialize(MLIRContext *context) override {
    conversion = std::make_shared<Conversion>(context);
    return success(findTarget(target, UnknownLoc::get(context)).has_value());
  }

  void runOnOperation() override {
    ModuleOp module = getOperation();
    for (auto function : module.getOps<func::FuncOp>()) {
      if (function.isExternal())
        continue;
      hoistStackAllocations(function);
      shrinkForConversion(function, conversion->loopPatterns);
      if (!function.isPublic())
        function->setAttr(
            "llvm.linkage",
            LLVM::LinkageAttr::get(&getContext(), LLVM::Linkage::Internal));
    }
    LLVMConversionTarget legal(getContext());
    legal.addLegalOp<ModuleOp>();
    legal.addLegalDialect("nvvm");
    if (failed(applyFullConversion(module, legal, conversion->patterns)) ||
        failed(removeCasts(module)))
      return signalPassFailure();
    // Vectors are passed to SLEEF in registers that only this CPU has.
    if (!targetNamed(target)->isArm())
      for (auto function : module.getOps<LLVM::LLVMFuncOp>())
        function.setTargetCpu(target);
  }

  std::shared_ptr<Conversion> conversion;
};

} // namespace
} // namespace mlarr
