// RUN: mlarr-opt %s --split-input-file --mlarr-graph-pipeline | FileCheck %s

// A hidden layer keeps only its activation. Sizes come from the inputs.
// CHECK-LABEL: func @forward
// CHECK-SAME: -> (tensor<?x?x3xf32>, tensor<?x?x4xf32>)
// CHECK: %[[HIDDEN:.*]] = mlarr.maximum
// CHECK: return %{{.*}}, %[[HIDDEN]] :
// CHECK-LABEL: func @backward
// CHECK-SAME: %arg3: tensor<?x?x3xf32>, %arg4: tensor<?x?x4xf32>, %arg5: tensor<?x?x3xf32>)
// CHECK-NOT: tensor.dim %arg{{[1-5]}}
// CHECK-COUNT-3: mlarr.matmul
// CHECK-NOT: mlarr.matmul
func.func @main(%x: tensor<?x?x8xf32>, %v: tensor<4x8xf32>, %w: tensor<3x4xf32>, %g: tensor<?x?x3xf32>) -> (tensor<?x?x3xf32>, tensor<4x8xf32>, tensor<3x4xf32>)
    attributes {mlarr.split = {inputs = 3, outputs = 1, residuals = true}} {
  %a = mlarr.fully_connected %x, %v : (tensor<?x?x8xf32>, tensor<4x8xf32>) -> tensor<?x?x4xf32>
  %h = mlarr.relu %a : (tensor<?x?x4xf32>) -> tensor<?x?x4xf32>
  %y = mlarr.fully_connected %h, %w : (tensor<?x?x4xf32>, tensor<3x4xf32>) -> tensor<?x?x3xf32>
  %dv, %dw = mlarr.gradient of (%y) with (%g) for (%v, %w)
      : (tensor<?x?x3xf32>), (tensor<?x?x3xf32>), (tensor<4x8xf32>, tensor<3x4xf32>) -> (tensor<4x8xf32>, tensor<3x4xf32>)
  return %y, %dv, %dw : tensor<?x?x3xf32>, tensor<4x8xf32>, tensor<3x4xf32>
}

// -----

// Cheap functions of one residual are recomputed from it.
// CHECK-LABEL: func @forward
// CHECK: %[[PRODUCT:.*]] = mlarr.matmul
// CHECK: return %{{[0-9]+}}, %[[PRODUCT]] :
// CHECK-LABEL: func @backward
// CHECK: mlarr.add %arg3, %arg1
func.func @main(%x: tensor<4x4xf32>, %b: tensor<4xf32>, %g: tensor<4x4xf32>) -> (tensor<4x4xf32>, tensor<4x4xf32>)
    attributes {mlarr.split = {inputs = 2, outputs = 1, residuals = true}} {
  %p = mlarr.matmul %x, %x : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
  %q = mlarr.add %p, %b : (tensor<4x4xf32>, tensor<4xf32>) -> tensor<4x4xf32>
  %y = mlarr.multiply %p, %q : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
  %dx = mlarr.gradient of (%y) with (%g) for (%x)
      : (tensor<4x4xf32>), (tensor<4x4xf32>), (tensor<4x4xf32>) -> (tensor<4x4xf32>)
  return %y, %dx : tensor<4x4xf32>, tensor<4x4xf32>
}

// -----

// The smaller side of a broadcast or a widening cast is kept.
// CHECK-LABEL: func @forward
// CHECK-SAME: -> (tensor<9x4xf32>, tensor<4xf16>)
func.func @main(%x: tensor<9x4xf32>, %s: tensor<4xf16>, %g: tensor<9x4xf32>) -> (tensor<9x4xf32>, tensor<9x4xf32>)
    attributes {mlarr.split = {inputs = 2, outputs = 1, residuals = true}} {
  %e = mlarr.exp %s : (tensor<4xf16>) -> tensor<4xf16>
  %wide = mlarr.cast %e {dtype = f32} : (tensor<4xf16>) -> tensor<4xf32>
  %shifted = mlarr.add %x, %wide : (tensor<9x4xf32>, tensor<4xf32>) -> tensor<9x4xf32>
  %y = mlarr.sin %shifted : (tensor<9x4xf32>) -> tensor<9x4xf32>
  %dx = mlarr.gradient of (%y) with (%g) for (%x)
      : (tensor<9x4xf32>), (tensor<9x4xf32>), (tensor<9x4xf32>) -> (tensor<9x4xf32>)
  return %y, %dx : tensor<9x4xf32>, tensor<9x4xf32>
}

// -----

// What an output is a view of is neither kept nor recomputed.
// CHECK-LABEL: func @forward
// CHECK-SAME: -> tensor<2x?xf32> {
// CHECK-LABEL: func @backward(%arg0: tensor<?xf32>, %arg1: index, %arg2: tensor<2x?xf32>, %arg3: tensor<2x?xf32>)
// CHECK-NOT: mlarr.exp
// CHECK: mlarr.transpose %arg2
// CHECK-NOT: mlarr.exp
func.func @main(%x: tensor<?xf32>, %n: index, %g: tensor<2x?xf32>) -> (tensor<2x?xf32>, tensor<?xf32>)
    attributes {mlarr.split = {inputs = 2, outputs = 1, residuals = true}} {
  %e = mlarr.exp %x : (tensor<?xf32>) -> tensor<?xf32>
  %pairs = mlarr.reshape %e [%n, 2] : tensor<?xf32> -> tensor<?x2xf32>
  %y = mlarr.transpose %pairs {axes = array<i64: 1, 0>} : (tensor<?x2xf32>) -> tensor<2x?xf32>
  %dx = mlarr.gradient of (%y) with (%g) for (%x)
      : (tensor<2x?xf32>), (tensor<2x?xf32>), (tensor<?xf32>) -> (tensor<?xf32>)
  return %y, %dx : tensor<2x?xf32>, tensor<?xf32>
}

// -----

// A size that depends on data is kept as a tensor.
// CHECK-LABEL: func @forward
// CHECK-SAME: -> (tensor<f32>, tensor<i64>)
// CHECK-LABEL: func @backward
// CHECK: mlarr.to_size %arg3
func.func @main(%x: tensor<9xf32>, %counts: tensor<3xi64>, %g: tensor<f32>) -> (tensor<f32>, tensor<9xf32>)
    attributes {mlarr.split = {inputs = 2, outputs = 1, residuals = true}} {
  %count = mlarr.max %counts {axes = array<i64: 0>, keepdims = false} : (tensor<3xi64>) -> tensor<i64>
  %n = mlarr.to_size %count : tensor<i64>
  %head = mlarr.slice %x [0] [%n] [1] : tensor<9xf32> -> tensor<?xf32>
  %y = mlarr.sum %head {axes = array<i64: 0>, keepdims = false} : (tensor<?xf32>) -> tensor<f32>
  %dx = mlarr.gradient of (%y) with (%g) for (%x)
      : (tensor<f32>), (tensor<f32>), (tensor<9xf32>) -> (tensor<9xf32>)
  return %y, %dx : tensor<f32>, tensor<9xf32>
}

// -----

// Indices are checked once, on the way forward.
// CHECK-LABEL: func @forward
// CHECK: mlarr.check
// CHECK-LABEL: func @backward
// CHECK-NOT: mlarr.check
func.func @main(%x: tensor<9xf32>, %i: tensor<4xi32>, %g: tensor<4xf32>) -> (tensor<4xf32>, tensor<9xf32>)
    attributes {mlarr.split = {inputs = 2, outputs = 1, residuals = true}} {
  %y = mlarr.gather %x, %i {axis = 0, mode = "raise"} : (tensor<9xf32>, tensor<4xi32>) -> tensor<4xf32>
  %dx = mlarr.gradient of (%y) with (%g) for (%x)
      : (tensor<4xf32>), (tensor<4xf32>), (tensor<9xf32>) -> (tensor<9xf32>)
  return %y, %dx : tensor<4xf32>, tensor<9xf32>
}

// -----

// Without residuals, the backward pass recomputes all but the outputs.
// CHECK: module
// CHECK-NEXT: func @backward(%arg0: tensor<4xf32>, %arg1: tensor<4xf32>, %arg2: tensor<4xf32>)
// CHECK-NOT: mlarr.exp
// CHECK: mlarr.multiply %arg2, %arg1
// CHECK: mlarr.tanh %arg0
// CHECK-NOT: func
func.func @main(%x: tensor<4xf32>, %g: tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>)
    attributes {mlarr.split = {inputs = 1, outputs = 1, residuals = false}} {
  %t = mlarr.tanh %x : (tensor<4xf32>) -> tensor<4xf32>
  %y = mlarr.exp %t : (tensor<4xf32>) -> tensor<4xf32>
  %dx = mlarr.gradient of (%y) with (%g) for (%x)
      : (tensor<4xf32>), (tensor<4xf32>), (tensor<4xf32>) -> (tensor<4xf32>)
  return %y, %dx : tensor<4xf32>, tensor<4xf32>
}
