// RUN: mlarr-opt %s --split-input-file --verify-diagnostics --mlarr-graph-pipeline | FileCheck %s

// A convolution is one product of its weight with the windows of the padded input.
// CHECK-LABEL: @convolution
// CHECK: %[[PADDED:.+]] = mlarr.update {{.*}} -> tensor<?x4x11xf32>
// CHECK: mlarr.windows %[[PADDED]] {{.*}} -> tensor<?x4x3x5xf32>
// CHECK: mlarr.matmul {{.*}} (tensor<2x3x6xf32>, tensor<?x2x6x5xf32>)
// CHECK-NOT: mlarr.matmul
func.func @convolution(%x: tensor<?x4x9xf32>, %w: tensor<6x2x3xf32>) -> tensor<?x6x5xf32> {
  %y = mlarr.convolution %x, %w {
    kernel = array<i64: 3>, strides = array<i64: 2>, dilations = array<i64: 1>,
    pad_before = array<i64: 1>, pad_after = array<i64: 1>, groups = 2
  } : (tensor<?x4x9xf32>, tensor<6x2x3xf32>) -> tensor<?x6x5xf32>
  return %y : tensor<?x6x5xf32>
}

// -----

func.func @too_few_axes(%x: tensor<9xf32>) {
  // expected-error @+2 {{windows: shape (9,) has too few axes for kernel (3, 3)}}
  // expected-error @+1 {{failed to infer}}
  %y = mlarr.windows %x {
    kernel = array<i64: 3, 3>, strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>
  } : (tensor<9xf32>) -> tensor<3x7xf32>
  return
}

// -----

func.func @zero_stride(%x: tensor<9xf32>) {
  // expected-error @+2 {{windows: strides must be 1 integer(s) of 1 or more, got (0,)}}
  // expected-error @+1 {{failed to infer}}
  %y = mlarr.windows %x {
    kernel = array<i64: 3>, strides = array<i64: 0>, dilations = array<i64: 1>
  } : (tensor<9xf32>) -> tensor<3x7xf32>
  return
}

// -----

// These two would write past the end of the result.
func.func @result_too_short(%x: tensor<3x7xf32>) {
  // expected-error @+2 {{overlap_add: sizes (8,) hold (6,) windows, but the input has shape (3, 7)}}
  // expected-error @+1 {{failed to infer}}
  %y = mlarr.overlap_add %x {
    static_sizes = array<i64: 8>,
    kernel = array<i64: 3>, strides = array<i64: 1>, dilations = array<i64: 1>
  } : (tensor<3x7xf32>) -> tensor<8xf32>
  return
}

// -----

func.func @too_many_taps(%x: tensor<4x7xf32>) {
  // expected-error @+2 {{overlap_add: shape (4, 7) lacks the taps of kernel (3,)}}
  // expected-error @+1 {{failed to infer}}
  %y = mlarr.overlap_add %x {
    static_sizes = array<i64: 9>,
    kernel = array<i64: 3>, strides = array<i64: 1>, dilations = array<i64: 1>
  } : (tensor<4x7xf32>) -> tensor<9xf32>
  return
}
