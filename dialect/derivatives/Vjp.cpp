#include "dialect/derivatives/Vjp.h"

#include "dialect/ir/Interfaces.cpp.inc"

void mlarr::registerDerivatives(mlir::DialectRegistry &registry) {
  registry.addExtension(+[](mlir::MLIRContext *context, MlarrDialect *) {
    defineElementwiseVjps(*context);
    defineFunctionVjps(*context);
    defineRandomVjps(*context);
    defineControlFlowVjps(*context);
    defineAxisVjps(*context);
    defineLayerVjps(*context);
    defineLayoutVjps(*context);
    defineMatrixVjps(*context);
    defineSparseVjps(*context);
  });
}
