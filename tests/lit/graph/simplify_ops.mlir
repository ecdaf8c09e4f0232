// RUN: mlarr-opt %s --mlarr-simplify-ops | FileCheck %s

// A size keeps no tensor alive, and equal sizes are one value.
// CHECK-LABEL: func @sizes
// CHECK-NEXT: arith.constant 0
// CHECK-NEXT: %[[A:.*]] = tensor.dim %arg0
// CHECK-NEXT: %[[B:.*]] = tensor.dim %arg1
// CHECK-NEXT: %[[SUM:.*]] = arith.addi %[[A]], %[[B]]
// CHECK-NEXT: mlarr.iota [%[[SUM]], %[[SUM]]]
// CHECK-NEXT: return
func.func @sizes(%a: tensor<?x3xf32>, %b: tensor<?x3xf32>) -> tensor<?x?xi64> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %joined = mlarr.concatenate %a, %b {axis = 0} : (tensor<?x3xf32>, tensor<?x3xf32>) -> tensor<?x3xf32>
  %e = mlarr.exp %joined : (tensor<?x3xf32>) -> tensor<?x3xf32>
  %t = mlarr.transpose %e {axes = array<i64: 1, 0>} : (tensor<?x3xf32>) -> tensor<3x?xf32>
  %m = tensor.dim %joined, %c0 : tensor<?x3xf32>
  %n = tensor.dim %t, %c1 : tensor<3x?xf32>
  %iota = mlarr.iota [%m, %n] {axis = 0, dtype = i64} : tensor<?x?xi64>
  return %iota : tensor<?x?xi64>
}

// A constant size stays dynamic: a static 1 would broadcast.
// CHECK-LABEL: func @constant_size
// CHECK: mlarr.reshape %arg0 [%c1] : tensor<f32> -> tensor<?xf32>
func.func @constant_size(%x: tensor<f32>) -> tensor<?xf32> {
  %c1 = arith.constant 1 : index
  %y = mlarr.reshape %x [%c1] : tensor<f32> -> tensor<?xf32>
  return %y : tensor<?xf32>
}
