include "mlir/Pass/PassBase.td"

def FoldScales : Pass<"mlarr-fold-scales", "mlir::ModuleOp"> {
  let summary = "Move constant factors of channels into the weights before them";
  let description = [{
    Runs before the graph pipeline. An argument with the attribute
    `mlarr.constant` has one value in all calls. Where the result of a
    convolution, dense layer or matrix product with constant `f32` or `f64`
    weights is only scaled and shifted by a constant for each channel, as batch
    normalization does in predict mode, the weights and the bias take that over.
    This reorders multiplications, so results may change in their last bits.
  }];
}

def HoistConstants : Pass<"mlarr-hoist-constants", "mlir::ModuleOp"> {
  let summary = "Move what depends only on constant arguments into `@prepare`";
  let description = [{
    Accepts and leaves simplified primitives. Replaces
    `@main(variables, constants)`, where the constants are marked
    `mlarr.constant` and may stand anywhere, with

        @prepare(constants) -> prepared
        @main(variables, weights)

    Each weight has the attribute `mlarr.weight`, its position in the list of
    the constants followed by the prepared tensors. A tensor that would take much
    more room than what it is computed from stays in `@main`.
  }];
}
