include "mlir/Pass/PassBase.td"

def LowerContractions : Pass<"mlarr-lower-contractions", "mlir::ModuleOp"> {
  let summary = "Turn matrix products into packed, threaded vector code";
  let description = [{
    Accepts `linalg.generic` ops with `mlarr.contraction` on buffers with
    identity layouts. Each product of `f32` or `f64`, with the fill of its
    result, becomes an `scf.parallel` over tiles of the result. Its body calls
    private functions that all products of one element type share. Static shapes
    emit only the functions that they reach.

    A `mlarr.filter_call` is lowered likewise, to direct, Winograd or integer
    routines.

    Other products, and tiny static ones, lose the attribute and stay ordinary
    reductions. An operand that is contiguous along neither of its matrix axes
    is first copied by a parallel `linalg.generic`.
  }];
  let options = [
    Option<"targetName", "target", "std::string", "\"x86-64-v3\"", "The CPU">
  ];
  let dependentDialects = [
    "mlir::arith::ArithDialect", "mlir::func::FuncDialect",
    "mlir::LLVM::LLVMDialect", "mlir::math::MathDialect",
    "mlir::memref::MemRefDialect", "mlir::scf::SCFDialect",
    "mlir::vector::VectorDialect"
  ];
}
