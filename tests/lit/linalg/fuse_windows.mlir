// RUN: mlarr-opt %s --mlarr-graph-pipeline --mlarr-linalg-pipeline | FileCheck %s
// RUN: mlarr-opt %s --mlarr-graph-pipeline --mlarr-linalg-pipeline \
// RUN:   --mlarr-loops-pipeline=target=x86-64-v3 | FileCheck %s --check-prefix=LOOPS
// RUN: mlarr-opt %s --mlarr-graph-pipeline --mlarr-linalg-pipeline --mlarr-merge-sums \
// RUN:   | FileCheck %s --check-prefix=MERGED

// At stride 1, windows are read as whole vectors.
// LOOPS-LABEL: @costly_producer
// LOOPS-NOT: vector.gather
// LOOPS-NOT: vector.from_elements

// Overlapping windows would compute each element of their producer many times.
// CHECK-LABEL: @costly_producer
// CHECK: math.exp
// CHECK: -> tensor<4x100xf32>
// CHECK: "reduction"
// CHECK-NOT: math.exp
// CHECK: return
func.func @costly_producer(%x: tensor<4x100xf32>) -> tensor<4x90xf32> {
  %e = mlarr.exp %x : (tensor<4x100xf32>) -> tensor<4x100xf32>
  %y = mlarr.max_pool %e {
    kernel = array<i64: 11>, strides = array<i64: 1>, dilations = array<i64: 1>,
    pad_before = array<i64: 0>, pad_after = array<i64: 0>
  } : (tensor<4x100xf32>) -> tensor<4x90xf32>
  return %y : tensor<4x90xf32>
}

// A filter for each channel stores no windows, whatever sizes are dynamic.
// CHECK-LABEL: @depthwise
// CHECK-NOT: linalg.generic
// CHECK: linalg.generic {{.*}}"reduction"
// CHECK: tensor.extract
// CHECK-NOT: linalg.generic
func.func @depthwise(%x: tensor<?x?x?xf32>, %w: tensor<?x1x?xf32>) -> tensor<?x?x?xf32> {
  %y = mlarr.convolution %x, %w {
    kernel = array<i64: 11>, strides = array<i64: 1>, dilations = array<i64: 1>,
    pad_before = array<i64: 0>, pad_after = array<i64: 0>, groups = 8
  } : (tensor<?x?x?xf32>, tensor<?x1x?xf32>) -> tensor<?x?x?xf32>
  return %y : tensor<?x?x?xf32>
}

// With the channels last, a few taps need no reduction, nor does their adjoint.
// CHECK-LABEL: @few_taps
// CHECK-NOT: "reduction"
// CHECK-NOT: scf.parallel
// CHECK: return
func.func @few_taps(%x: tensor<2x9x16xf32>) -> tensor<2x9x16xf32> {
  %one = mlarr.constant dense<1.0> : tensor<2x4x16xf32>
  %y = mlarr.max_pool %x {
    kernel = array<i64: 3, 1>, strides = array<i64: 2, 1>, dilations = array<i64: 1, 1>,
    pad_before = array<i64: 0, 0>, pad_after = array<i64: 0, 0>
  } : (tensor<2x9x16xf32>) -> tensor<2x4x16xf32>
  %dx = mlarr.gradient of (%y) with (%one) for (%x)
    : (tensor<2x4x16xf32>), (tensor<2x4x16xf32>), (tensor<2x9x16xf32>) -> (tensor<2x9x16xf32>)
  return %dx : tensor<2x9x16xf32>
}

// The padding of long rows is not stored, and one pass sums for all taps.
// MERGED-LABEL: @depthwise_weight_gradient
// MERGED-NOT: linalg.generic
// MERGED: :3 = linalg.generic {{.*}}"reduction"
// MERGED-NOT: "reduction"
func.func @depthwise_weight_gradient(%x: tensor<2x100x64xf32>, %w: tensor<64x1x3xf32>,
                                     %dy: tensor<2x100x64xf32>) -> tensor<64x1x3xf32> {
  %first = mlarr.transpose %x {axes = array<i64: 0, 2, 1>}
    : (tensor<2x100x64xf32>) -> tensor<2x64x100xf32>
  %y = mlarr.convolution %first, %w {
    kernel = array<i64: 3>, strides = array<i64: 1>, dilations = array<i64: 1>,
    pad_before = array<i64: 1>, pad_after = array<i64: 1>, groups = 64
  } : (tensor<2x64x100xf32>, tensor<64x1x3xf32>) -> tensor<2x64x100xf32>
  %last = mlarr.transpose %y {axes = array<i64: 0, 2, 1>}
    : (tensor<2x64x100xf32>) -> tensor<2x100x64xf32>
  %dw = mlarr.gradient of (%last) with (%dy) for (%w)
    : (tensor<2x100x64xf32>), (tensor<2x100x64xf32>), (tensor<64x1x3xf32>) -> (tensor<64x1x3xf32>)
  return %dw : tensor<64x1x3xf32>
}
