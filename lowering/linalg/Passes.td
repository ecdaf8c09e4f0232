include "mlir/Pass/PassBase.td"

class LinalgPass<string name> : Pass<name, "mlir::ModuleOp"> {
  let dependentDialects = [
    "mlir::arith::ArithDialect", "mlir::bufferization::BufferizationDialect",
    "mlir::linalg::LinalgDialect", "mlir::math::MathDialect",
    "mlir::memref::MemRefDialect", "mlir::scf::SCFDialect",
    "mlir::tensor::TensorDialect", "mlir::vector::VectorDialect"
  ];
}

def ConvertToLinalg : LinalgPass<"mlarr-convert-to-linalg"> {
  let summary = "Turn primitive ops into loop nests";
  let description = [{
    Accepts functions of primitive `mlarr` ops, `tensor.dim` and arithmetic on
    `index` values. Leaves the linalg stage, unfused. No buffer is written after
    it has become a tensor, so later passes may delay any read.
  }];
}
