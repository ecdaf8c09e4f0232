// RUN: mlarr-opt %s --split-input-file --verify-diagnostics --mlarr-graph-pipeline

// A missing rule is an error, never a gradient of zero.
func.func @no_rule(%x: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @+1 {{trigamma has no derivative}}
  %y = mlarr.trigamma %x : (tensor<4xf32>) -> tensor<4xf32>
  %dx = mlarr.gradient of (%y) with (%x) for (%x)
      : (tensor<4xf32>), (tensor<4xf32>), (tensor<4xf32>) -> (tensor<4xf32>)
  return %dx : tensor<4xf32>
}

// -----

// expected-error @+1 {{mlarr.split needs the flag `residuals`, at most 1 `inputs` and at most 1 `outputs`}}
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32>
    attributes {mlarr.split = {inputs = 2, outputs = 1, residuals = true}} {
  return %x : tensor<4xf32>
}

// -----

// expected-error @+1 {{mlarr.split needs a body of one block}}
func.func private @main() attributes {mlarr.split = {inputs = 0, outputs = 0, residuals = true}}

// -----

func.func private @backward()

// expected-error @+1 {{mlarr.split needs the name @backward, which is taken}}
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32>
    attributes {mlarr.split = {inputs = 1, outputs = 1, residuals = true}} {
  return %x : tensor<4xf32>
}

// -----

// expected-error @+1 {{an output depends on a cotangent}}
func.func @main(%x: tensor<4xf32>, %g: tensor<4xf32>) -> tensor<4xf32>
    attributes {mlarr.split = {inputs = 1, outputs = 1, residuals = true}} {
  %y = mlarr.add %x, %g : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  return %y : tensor<4xf32>
}

// -----

// Back ends take `arith` on sizes only.
func.func @foreign(%x: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @+1 {{'arith.addf' op is not a primitive that back ends accept}}
  %y = arith.addf %x, %x : tensor<4xf32>
  return %y : tensor<4xf32>
}
