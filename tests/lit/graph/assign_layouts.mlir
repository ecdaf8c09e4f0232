// RUN: mlarr-opt %s --mlarr-assign-layouts --mlarr-simplify-ops | FileCheck %s

// Layers between two convolutions follow them, so only the ends transpose.
// CHECK-LABEL: func @two_layers
// CHECK-DAG: mlarr.transpose %arg0 {{.*}} -> tensor<2x8x8x16xf32>
// CHECK-DAG: mlarr.transpose %arg1 {{.*}} -> tensor<16x3x3x16xf32>
// CHECK: mlarr.filter
// CHECK-NEXT: mlarr.relu
// CHECK-NEXT: mlarr.max_pool {{.*}} kernel = array<i64: 2, 2, 1>
// CHECK-NEXT: mlarr.filter
// CHECK-NEXT: mlarr.transpose {{.*}} -> tensor<2x16x4x4xf32>
// CHECK-NEXT: return
func.func @two_layers(%x: tensor<2x16x8x8xf32>, %w: tensor<16x16x3x3xf32>) -> tensor<2x16x4x4xf32> {
  %0 = mlarr.convolution %x, %w {kernel = array<i64: 3, 3>, strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>, pad_before = array<i64: 1, 1>, pad_after = array<i64: 1, 1>, groups = 1} : (tensor<2x16x8x8xf32>, tensor<16x16x3x3xf32>) -> tensor<2x16x8x8xf32>
  %1 = "mlarr.relu"(%0) : (tensor<2x16x8x8xf32>) -> tensor<2x16x8x8xf32>
  %2 = mlarr.max_pool %1 {kernel = array<i64: 2, 2>, strides = array<i64: 2, 2>, dilations = array<i64: 1, 1>, pad_before = array<i64: 0, 0>, pad_after = array<i64: 0, 0>} : (tensor<2x16x8x8xf32>) -> tensor<2x16x4x4xf32>
  %3 = mlarr.convolution %2, %w {kernel = array<i64: 3, 3>, strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>, pad_before = array<i64: 1, 1>, pad_after = array<i64: 1, 1>, groups = 1} : (tensor<2x16x4x4xf32>, tensor<16x16x3x3xf32>) -> tensor<2x16x4x4xf32>
  return %3 : tensor<2x16x4x4xf32>
}

// A huge convolution stays one that can be narrowed to the part that is read.
// CHECK-LABEL: func @huge
// CHECK-NEXT: mlarr.convolution
func.func @huge(%x: tensor<2x16x100000000xf32>, %w: tensor<16x16x3xf32>) -> tensor<2x16x99999998xf32> {
  %0 = mlarr.convolution %x, %w {kernel = array<i64: 3>, strides = array<i64: 1>, dilations = array<i64: 1>, pad_before = array<i64: 0>, pad_after = array<i64: 0>, groups = 1} : (tensor<2x16x100000000xf32>, tensor<16x16x3xf32>) -> tensor<2x16x99999998xf32>
  return %0 : tensor<2x16x99999998xf32>
}
