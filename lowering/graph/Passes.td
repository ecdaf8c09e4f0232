include "mlir/Pass/PassBase.td"

def DecomposeOps : Pass<"mlarr-decompose-ops", "mlir::ModuleOp"> {
  let summary = "Rewrite composite ops as primitives";
  let description = [{
    Leaves no op with the `Composite` trait. `gather` and `scatter` end with
    mode "clip" and `i64` indices, after a `check` if the mode was "raise". A
    `matmul` with a matrix on the right ends with a matrix on the left.
  }];
  let options = [
    Option<"beforeGradients", "before-gradients", "bool", "false",
           "Keep composites that have a derivative or need none">
  ];
}

def DifferentiateOps : Pass<"mlarr-differentiate-ops", "mlir::ModuleOp"> {
  let summary = "Expand `gradient` by reverse-mode differentiation";
  let description = [{
    Expands each `gradient` in place, in program order, and leaves no
    `gradient`, `watch` or `stop_gradient`. Every op between a variable and an
    output must implement `VjpOpInterface` or be `NonDifferentiable`.
  }];
}

def SplitBackward : Pass<"mlarr-split-backward", "mlir::ModuleOp"> {
  let summary = "Split a differentiated function for the autograd tape";
  let description = [{
    Accepts `(inputs, cotangents) -> (outputs, gradients)` with the attribute
    `mlarr.split = {inputs = N, outputs = M, residuals = true}`, and replaces it
    with

        @forward(inputs) -> (outputs, residuals)
        @backward(inputs, outputs, residuals, cotangents) -> gradients

    Residuals are the tensors that `@backward` cannot get cheaply from its other
    arguments. With `residuals = false` there is only `@backward`, which
    recomputes them. It repeats no check of the forward computation.
  }];
}

def SimplifyOps : Pass<"mlarr-simplify-ops", "mlir::ModuleOp"> {
  let summary = "Fold, resolve sizes, and remove repeated and unused ops";
  let description = [{
    Leaves `tensor.dim` only on block arguments and on results whose sizes no
    rule gives. Unlike `canonicalize`, it collects no other dialect's patterns
    and changes no type.
  }];
}

def CheckPrimitives : Pass<"mlarr-check-primitives", "mlir::ModuleOp"> {
  let summary = "Check the contract between the graph stage and back ends";
  let description = [{
    Fails on anything but primitive `mlarr` ops, `arith` on sizes, `tensor.dim`
    and the `func` dialect.
  }];
}
