// RUN: mlarr-opt %s --split-input-file --verify-diagnostics

// A sampler's parameters may not widen the shape that it was asked for.
func.func @wide_parameter(%key: tensor<2xui64>, %rate: tensor<3xf64>) {
  // expected-error @+2 {{random_poisson: }}
  // expected-error @+1 {{failed to infer}}
  %0 = mlarr.random_poisson %key, %rate [1] {dtype = i64} : tensor<2xui64>, tensor<3xf64> -> tensor<1xi64>
  return
}

// -----

// Bounds of integers are integers.
func.func @float_bounds(%key: tensor<2xui64>, %x: tensor<f32>) {
  // expected-error @+2 {{random_integer: }}
  // expected-error @+1 {{failed to infer}}
  %0 = mlarr.random_integer %key, %x, %x [2] {dtype = i64} : tensor<2xui64>, tensor<f32>, tensor<f32> -> tensor<2xi64>
  return
}
