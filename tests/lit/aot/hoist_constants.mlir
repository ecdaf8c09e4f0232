// RUN: mlarr-opt %s --split-input-file --verify-diagnostics --mlarr-hoist-constants | FileCheck %s

// Work on constants moves. A constant that is used as it is stays an argument,
// and one that nothing needs any more is dropped.
// CHECK-LABEL: func @prepare(%arg0: tensor<4x3xf32>, %arg1: tensor<4xf32>, %arg2: tensor<9xf32>)
// CHECK-NEXT: mlarr.exp %arg0
// CHECK-NEXT: %[[T:.*]] = mlarr.transpose
// CHECK-NEXT: return %[[T]] : tensor<3x4xf32>
// CHECK: func @main(%arg0: tensor<?x3xf32>,
// CHECK-SAME: %arg1: tensor<4xf32> {mlarr.weight = 1 : i64},
// CHECK-SAME: %arg2: tensor<3x4xf32> {mlarr.weight = 3 : i64})
// CHECK-NEXT: mlarr.matmul %arg0, %arg2
// CHECK-NEXT: mlarr.add %{{.*}}, %arg1
func.func @main(%w: tensor<4x3xf32> {mlarr.constant}, %x: tensor<?x3xf32>,
                %b: tensor<4xf32> {mlarr.constant},
                %unused: tensor<9xf32> {mlarr.constant}) -> tensor<?x4xf32> {
  %e = mlarr.exp %w : (tensor<4x3xf32>) -> tensor<4x3xf32>
  %t = mlarr.transpose %e {axes = array<i64: 1, 0>} : (tensor<4x3xf32>) -> tensor<3x4xf32>
  %p = mlarr.matmul %x, %t : (tensor<?x3xf32>, tensor<3x4xf32>) -> tensor<?x4xf32>
  %y = mlarr.add %p, %b : (tensor<?x4xf32>, tensor<4xf32>) -> tensor<?x4xf32>
  return %y : tensor<?x4xf32>
}

// -----

// What a broadcast repeats is stored, and the broadcast is not.
// CHECK-LABEL: func @prepare
// CHECK-NEXT: mlarr.exp
// CHECK-NEXT: return {{.*}} : tensor<4xf32>
// CHECK: func @main(%arg0: tensor<4xf32> {mlarr.weight = 1 : i64})
// CHECK-NEXT: mlarr.broadcast_to %arg0
// CHECK-NEXT: mlarr.negative
func.func @main(%w: tensor<4xf32> {mlarr.constant}) -> tensor<8x4xf32> {
  %e = mlarr.exp %w : (tensor<4xf32>) -> tensor<4xf32>
  %b = mlarr.broadcast_to %e [8, 4] : tensor<4xf32> -> tensor<8x4xf32>
  %n = mlarr.negative %b : (tensor<8x4xf32>) -> tensor<8x4xf32>
  return %n : tensor<8x4xf32>
}

// -----

// An offset from data is used only after the checks on it.
// CHECK-LABEL: func @prepare
// CHECK-NEXT: return
// CHECK: func @main
// CHECK: mlarr.slice
func.func @main(%w: tensor<4xf32> {mlarr.constant},
                %at: tensor<i64> {mlarr.constant}) -> tensor<2xf32> {
  %offset = mlarr.to_size %at : tensor<i64>
  %s = mlarr.slice %w [%offset] [2] [1] : tensor<4xf32> -> tensor<2xf32>
  return %s : tensor<2xf32>
}

// -----

// expected-error @below {{needs a function @main, and nothing named @prepare}}
module {}
