// RUN: mlarr-opt %s --mlarr-linalg-pipeline --mlir-print-local-scope | FileCheck %s --implicit-check-not=linalg.generic --implicit-check-not=math.

!s = tensor<f32>
!v = tensor<?xf32>
!m = tensor<?x?xf32>
!column = tensor<?x1xf32>

// A reduction stores none of its terms.
// CHECK-LABEL: @dot
// CHECK: linalg.generic {{.*}}["reduction"]} ins(%arg0, %arg1 :
// CHECK: arith.mulf
// CHECK-NEXT: arith.addf
// CHECK-NEXT: linalg.yield
func.func @dot(%a: !v, %b: !v) -> !s {
  %0 = mlarr.multiply %a, %b : (!v, !v) -> !v
  %1 = mlarr.sum %0 {axes = array<i64: 0>, keepdims = false} : (!v) -> !s
  return %1 : !s
}

// With no operand left, a tensor without elements gives the extent.
// CHECK-LABEL: @sum_of_iota
// CHECK: %[[EXTENT:.*]] = tensor.empty(%arg0) : tensor<0x?xi8>
// CHECK: linalg.generic {{.*}} ins(%[[EXTENT]] :
func.func @sum_of_iota(%n: index) -> !s {
  %0 = mlarr.iota [%n] {axis = 0, dtype = f32} : !v
  %1 = mlarr.sum %0 {axes = array<i64: 0>, keepdims = false} : (!v) -> !s
  return %1 : !s
}

// CHECK-LABEL: @argmax_of_computed
// CHECK: linalg.generic {{.*}} ins(%arg0 : {{.*}} {mlarr.arg_reduce = "max"}
// CHECK: math.exp
func.func @argmax_of_computed(%a: !m) -> tensor<?xi64> {
  %0 = mlarr.exp %a : (!m) -> !m
  %1 = mlarr.argmax %0 {axis = 1} : (!m) -> tensor<?xi64>
  return %1 : tensor<?xi64>
}

// Two passes need the exponentials, so they are stored.
// CHECK-LABEL: @softmax
// CHECK: %[[EXP:.*]] = linalg.generic
// CHECK: math.exp
// CHECK: linalg.generic {{.*}}"reduction"]} ins(%[[EXP]] :
// CHECK: linalg.generic {{.*}} ins(%[[EXP]],
func.func @softmax(%x: !m) -> !m {
  %0 = mlarr.exp %x : (!m) -> !m
  %1 = mlarr.sum %0 {axes = array<i64: 1>, keepdims = true} : (!m) -> !column
  %2 = mlarr.divide %0, %1 : (!m, !column) -> !m
  return %2 : !m
}

// A difference costs less to repeat than to store.
// CHECK-LABEL: @normalize
// CHECK: linalg.generic {{.*}}"reduction"]} ins(%arg0, %arg1 :
// CHECK: arith.subf
// CHECK: linalg.generic {{.*}} ins(%arg0, %arg1,
// CHECK: arith.subf
func.func @normalize(%x: !m, %mean: !column) -> !m {
  %0 = mlarr.subtract %x, %mean : (!m, !column) -> !m
  %1 = mlarr.multiply %0, %0 : (!m, !m) -> !m
  %2 = mlarr.sum %1 {axes = array<i64: 1>, keepdims = true} : (!m) -> !column
  %3 = mlarr.divide %0, %2 : (!m, !column) -> !m
  return %3 : !m
}

// Transposes and broadcasts of batches become the maps of a product.
// CHECK-LABEL: @product_of_views
// CHECK: linalg.generic
// CHECK-SAME: -> (d0, d3, d1)>, {{.*}} -> (d2, d3)>, {{.*}} -> (d0, d1, d2)>
// CHECK-SAME: ins(%arg0, %arg1 : {{.*}}mlarr.contraction
func.func @product_of_views(%a: tensor<2x4x3xf32>, %b: tensor<5x4xf32>) -> tensor<2x3x5xf32> {
  %0 = mlarr.transpose %a {axes = array<i64: 0, 2, 1>} : (tensor<2x4x3xf32>) -> tensor<2x3x4xf32>
  %1 = mlarr.transpose %b {axes = array<i64: 1, 0>} : (tensor<5x4xf32>) -> tensor<4x5xf32>
  %2 = mlarr.broadcast_to %1 [2, 4, 5] : tensor<4x5xf32> -> tensor<2x4x5xf32>
  %3 = mlarr.matmul %0, %2 : (tensor<2x3x4xf32>, tensor<2x4x5xf32>) -> tensor<2x3x5xf32>
  return %3 : tensor<2x3x5xf32>
}

// Nothing else enters a product: no arithmetic, and no broadcast within a matrix.
// CHECK-LABEL: @product_of_computed
// CHECK: %[[A:.*]] = linalg.generic
// CHECK: %[[B:.*]] = linalg.generic
// CHECK: linalg.generic {{.*}} ins(%[[A]], %[[B]] : {{.*}}mlarr.contraction
func.func @product_of_computed(%a: !m, %row: tensor<4xf32>, %k: index) -> tensor<?x4xf32> {
  %0 = mlarr.negative %a : (!m) -> !m
  %1 = mlarr.broadcast_to %row [%k, 4] : tensor<4xf32> -> tensor<?x4xf32>
  %2 = mlarr.matmul %0, %1 : (!m, tensor<?x4xf32>) -> tensor<?x4xf32>
  return %2 : tensor<?x4xf32>
}

// A layer, forward and backward, has no nest for a transpose, broadcast or fill.
// CHECK-LABEL: @layer
// CHECK: %[[Z:.*]] = linalg.generic {{.*}} ins(%arg0, %arg1 : {{.*}}mlarr.contraction
// CHECK: %[[H:.*]]:2 = linalg.generic {{.*}} ins(%[[Z]], %arg2, %arg3 :
// CHECK: linalg.generic {{.*}} ins(%[[H]]#0, %arg0 : {{.*}}mlarr.contraction
// CHECK: linalg.generic {{.*}}["reduction", "parallel"]} ins(%[[H]]#0 :
func.func @layer(%x: !m, %w: !m, %b: !v, %dh: !s, %rows: index, %units: index) -> (!m, !m, !v) {
  %zero = mlarr.constant dense<0.0> : !s
  %wt = mlarr.transpose %w {axes = array<i64: 1, 0>} : (!m) -> !m
  %product = mlarr.matmul %x, %wt : (!m, !m) -> !m
  %bias = mlarr.broadcast_to %b [%rows, %units] : !v -> !m
  %z = mlarr.add %product, %bias : (!m, !m) -> !m
  %zeros = mlarr.broadcast_to %zero [%rows, %units] : !s -> !m
  %h = mlarr.maximum %z, %zeros : (!m, !m) -> !m
  %active = mlarr.greater %z, %zeros : (!m, !m) -> tensor<?x?xi1>
  %dz = mlarr.where %active, %dh, %zeros : (tensor<?x?xi1>, !s, !m) -> !m
  %dzt = mlarr.transpose %dz {axes = array<i64: 1, 0>} : (!m) -> !m
  %dw = mlarr.matmul %dzt, %x : (!m, !m) -> !m
  %db = mlarr.sum %dz {axes = array<i64: 0>, keepdims = false} : (!m) -> !v
  return %h, %dw, %db : !m, !m, !v
}
