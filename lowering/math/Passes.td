include "mlir/Pass/PassBase.td"

def LowerMath : Pass<"mlarr-lower-math", "mlir::ModuleOp"> {
  let summary = "Expand math functions and narrow floats for a CPU";
  let description = [{
    Accepts `math` ops, `arith.remf` and `mlarr.math_call` on scalars and 1-D
    vectors of `f32` and `f64`. What the target has no exact instruction for
    becomes inline code or a call of SLEEF at the target's vector width. A
    function gives the same bits at every vector length. `math.fma` rounds twice
    on a target without FMA.

    `f16` and `bf16` may be converted, moved and selected. They leave as `i16`
    in every type of the module, because LLVM calls compiler-rt for them.

    The result has `scf.if` around the repair of rare arguments.
  }];
  let options = [
    Option<"targetName", "target", "std::string", "\"x86-64-v3\"", "The CPU">
  ];
  let dependentDialects = [
    "mlir::arith::ArithDialect", "mlir::func::FuncDialect",
    "mlir::math::MathDialect", "mlir::scf::SCFDialect",
    "mlir::vector::VectorDialect"
  ];
}
