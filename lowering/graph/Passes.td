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

def AssignLayouts : Pass<"mlarr-assign-layouts", "mlir::ModuleOp"> {
  let summary = "Compute convolutions, and what follows them, with channels last";
  let description = [{
    Turns `convolution` and `deconvolution` in one group into `filter` between
    transposes. Elementwise ops, pooling, `normalize`, reductions and
    concatenations take that layout from their operands, so the transposes
    between layers go unused. Runs before differentiation, which gives the
    gradients the same layout. Huge tensors keep the ops that can be narrowed.
  }];
}

def BatchProducts : Pass<"mlarr-batch-products", "mlir::ModuleOp"> {
  let summary = "Move matrix products out of loops, as one for all steps";
  let description = [{
    A product of an input's row and an outer matrix runs before the loop. A
    state that only sums products, as the gradient of a weight does, is summed
    after it from stacks of the factors. New inputs and stacks are at most eight
    times as wide as an input that the loop already has.
  }];
}

def PackFactors : Pass<"mlarr-pack-factors", "mlir::ModuleOp"> {
  let summary = "Pack matrices that many products share";
  let description = [{
    A `matmul` of matrices becomes a `packed_filter` if its right operand comes
    from outside its loop, or depends only on arguments with `mlarr.constant`.
    The panels are then made once: before the loop, or at export.
  }];
}

def ExposeIntegerFactors : Pass<"mlarr-expose-integer-factors", "mlir::ModuleOp"> {
  let summary = "Prepare the products of quantized layers for integer kernels";
  let description = [{
    Takes each `f32` `packed_filter` or `matmul` of matrices whose left operand
    is cast from `i8`, `ui8` or `i16`, and whose right one from `i8`, with only
    reshapes, transposes, slices and gathers in between. It becomes a
    `packed_filter` directly on the two casts, which a back end may skip.
  }];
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

defvar HugeOption = Option<"huge", "huge", "int64_t", "::mlarr::kHugeElements",
    "The number of elements from which a tensor should not be stored">;

def NarrowOps : Pass<"mlarr-narrow-ops", "mlir::ModuleOp"> {
  let summary = "Compute only the regions that slices and gathers read";
  let description = [{
    Accepts and leaves simplified primitives. Also rewrites the ops that would
    store a huge tensor as ops that fuse. Ops with dynamic shapes stay as they
    are, but offsets may be dynamic.
  }];
  let options = [
    Option<"smallest", "smallest", "int64_t", "1 << 16",
           "Leave computations alone whose tensors all have fewer elements">,
    HugeOption
  ];
}

def SinkBroadcasts : Pass<"mlarr-sink-broadcasts", "mlir::ModuleOp"> {
  let summary = "Compute on what a huge broadcast repeats, and broadcast after";
  let description = [{
    Accepts and leaves simplified primitives. A sum over repeated elements
    becomes a multiplication.
  }];
  let options = [HugeOption];
}

def CheckPrimitives : Pass<"mlarr-check-primitives", "mlir::ModuleOp"> {
  let summary = "Check the contract between the graph stage and back ends";
  let description = [{
    Fails on anything but primitive `mlarr` ops, `arith` on sizes, `tensor.dim`
    and the `func` dialect.
  }];
}
