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

def FuseLoops : LinalgPass<"mlarr-fuse-loops"> {
  let summary = "Compute elements in the loop nests that read them";
  let description = [{
    Accepts and leaves the linalg stage, in which no buffer may yet be written
    after it has become a tensor. A parallel nest with one result is either
    inlined into its readers, or stored by the first of them, or left to run by
    itself. The size of a body is bounded, so the time is linear in the number
    of ops.
  }];
}

def ReuseBuffers : LinalgPass<"mlarr-reuse-buffers"> {
  let summary = "Write in place instead of into a copy";
  let description = [{
    Accepts and leaves the linalg stage. Removes each `memref.copy` into a new
    buffer that is the last use of a tensor that the function computed. After
    this, reads may no longer be delayed, and equal nests may not be merged.
  }];
}
