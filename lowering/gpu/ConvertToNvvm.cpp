#include "lowering/cpu/Buffers.h"
#include "lowering/cpu/Services.h"
#include "lowering/gpu/Passes.h"
#include "lowering/gpu/threads/Launch.h"

#include "mlir/Conversion/GPUToNVVM/GPUToNVVMPass.h"
#include "mlir/Conversion/LLVMCommon/Pattern.h"

using namespace mlir;

namespace mlarr {

#define GEN_PASS_DEF_CONVERTTONVVM
#include "lowering/gpu/Passes.h.inc"

namespace device {
namespace {

/// Upstream claims only the alignment of an element, for which LLVM splits a
/// vector into scalars.
template <typename Op>
struct AlignedAccess : ConvertOpToLLVMPattern<Op> {
  using ConvertOpToLLVMPattern<Op>::ConvertOpToLLVMPattern;

  LogicalResult
  matchAndRewrite(Op op, typename Op::Adaptor operands,
                  ConversionPatternRewriter &rewriter) const override {
    Value address = this->getStridedElementPtr(op.getLoc(), op.getMemRefType(),
                                               operands.getBase(),
                                               operands.getIndices(), rewriter);
    VectorType type = op.getVectorType();
    unsigned bytes = type.getNumElements() * itemSizeOf(op.getMemRefType());
    if constexpr (std::is_same_v<Op, vector::LoadOp>)
      rewriter.replaceOpWithNewOp<LLVM::LoadOp>(op, type, address, bytes);
    else
      rewriter.replaceOpWithNewOp<LLVM::StoreOp>(op, operands.getValueToStore(),
                                                 address, bytes);
    return success();
  }
};

struct NvvmConversion {
  explicit NvvmConversion(MLIRContext *context) : types(context) {
    RewritePatternSet set(context);
    populateGpuToNVVMConversionPatterns(types, set);
    set.add<AlignedAccess<vector::LoadOp>, AlignedAccess<vector::StoreOp>>(
        types);
    patterns = std::move(set);
  }

  LLVMTypeConverter types;
  FrozenRewritePatternSet patterns;
};

struct ConvertToNvvmPass : impl::ConvertToNvvmBase<ConvertToNvvmPass> {
  LogicalResult initialize(MLIRContext *context) override {
    conversion = std::make_shared<NvvmConversion>(context);
    return success();
  }

  void runOnOperation() override {
    // Math stays as it is: upstream would call libdevice for exact functions.
    ConversionTarget legal(getContext());
    legal.addIllegalDialect<gpu::GPUDialect>();
    legal.markUnknownOpDynamicallyLegal(
        [](Operation *op) { return !op->hasAttr(kAlignedAttr); });
    for (ModuleOp module : getOperation().getOps<ModuleOp>()) {
      describeBuffers(module);
      if (failed(applyPartialConversion(module, legal, conversion->patterns)))
        return signalPassFailure();
    }
  }

  std::shared_ptr<NvvmConversion> conversion;
};

} // namespace
} // namespace device
} // namespace mlarr
