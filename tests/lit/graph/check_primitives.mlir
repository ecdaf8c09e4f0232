// RUN: mlarr-opt %s --verify-diagnostics --mlarr-check-primitives

// Whatever the graph pipeline should have rewritten is refused.
func.func @leftovers(%x: tensor<4xf32>, %narrow: tensor<2xi32>, %wide: tensor<2xi64>) {
  // expected-error @+1 {{'mlarr.relu' op is not a primitive}}
  %a = mlarr.relu %x : (tensor<4xf32>) -> tensor<4xf32>
  // expected-error @+1 {{'mlarr.watch' op is not a primitive}}
  %b = mlarr.watch %x : tensor<4xf32>
  // expected-error @+1 {{'mlarr.gather' op is not a primitive}}
  %c = mlarr.gather %x, %narrow {axis = 0, mode = "clip"} : (tensor<4xf32>, tensor<2xi32>) -> tensor<2xf32>
  // expected-error @+1 {{'mlarr.scatter' op is not a primitive}}
  %d = mlarr.scatter %x, %c, %wide {axis = 0, mode = "wrap", accumulate = true}
      : (tensor<4xf32>, tensor<2xf32>, tensor<2xi64>) -> tensor<4xf32>
  %e = mlarr.gather %x, %wide {axis = 0, mode = "clip"} : (tensor<4xf32>, tensor<2xi64>) -> tensor<2xf32>
  return
}
