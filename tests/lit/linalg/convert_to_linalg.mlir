// RUN: mlarr-opt %s --mlarr-convert-to-linalg --mlir-print-local-scope | FileCheck %s

!m = tensor<?x?xf32>

// Types lose their signs, so results name their dtypes. Bools are bytes.
// CHECK-LABEL: @signature
// CHECK-SAME: (%arg0: tensor<?xi16>, %arg1: index, %arg2: tensor<?xi8>)
// CHECK-SAME: -> (tensor<?xi8> {mlarr.dtype = 0 : i32}, tensor<?xi16> {mlarr.dtype = 6 : i32})
func.func @signature(%a: tensor<?xui16>, %n: index, %b: tensor<?xi1>) -> (tensor<?xi1>, tensor<?xui16>) {
  return %b, %a : tensor<?xi1>, tensor<?xui16>
}

// Broadcasting is in the maps, and a splat is no operand.
// CHECK-LABEL: @broadcasting
// CHECK: linalg.generic
// CHECK-SAME: -> (d0, 0)>, affine_map<(d0, d1) -> (d1)>
// CHECK-SAME: ins(%arg0, %arg1 :
// CHECK: arith.constant 2.0
// CHECK-NOT: linalg.generic
func.func @broadcasting(%c: tensor<?x1xi1>, %row: tensor<4xf32>) -> tensor<?x4xf32> {
  %two = mlarr.constant dense<2.0> : tensor<4xf32>
  %0 = mlarr.where %c, %row, %two : (tensor<?x1xi1>, tensor<4xf32>, tensor<4xf32>) -> tensor<?x4xf32>
  return %0 : tensor<?x4xf32>
}

// The size of a computed tensor comes from its operands' sizes.
// CHECK-LABEL: @size_of_computed
// CHECK: tensor.dim %arg0
// CHECK-NOT: math.exp
func.func @size_of_computed(%a: !m) -> tensor<i64> {
  %axis = arith.constant 1 : index
  %0 = mlarr.exp %a : (!m) -> !m
  %1 = tensor.dim %0, %axis : !m
  %2 = mlarr.from_size %1 : tensor<i64>
  return %2 : tensor<i64>
}

// Ops that move no element are views.
// CHECK-LABEL: @views
// CHECK-NOT: linalg
// CHECK: tensor.reshape %arg0
// CHECK-NEXT: return
func.func @views(%a: tensor<3x1xf32>) -> tensor<1x3xf32> {
  %0 = mlarr.transpose %a {axes = array<i64: 1, 0>} : (tensor<3x1xf32>) -> tensor<1x3xf32>
  %1 = mlarr.broadcast_to %0 [1, 1, 3] : tensor<1x3xf32> -> tensor<1x1x3xf32>
  %2 = mlarr.sum %1 {axes = array<i64: 0>, keepdims = false} : (tensor<1x1x3xf32>) -> tensor<1x3xf32>
  return %2 : tensor<1x3xf32>
}

// CHECK-LABEL: @narrow_product
// CHECK: arith.extf
// CHECK: ins({{.*}} : tensor<?x?xf32>, tensor<?x?xf32>) {{.*}}mlarr.contraction
// CHECK: arith.truncf
func.func @narrow_product(%a: tensor<?x?xbf16>) -> tensor<?x?xbf16> {
  %0 = mlarr.matmul %a, %a : (tensor<?x?xbf16>, tensor<?x?xbf16>) -> tensor<?x?xbf16>
  return %0 : tensor<?x?xbf16>
}

// CHECK-LABEL: @integer_product
// CHECK-NOT: mlarr.contraction
// CHECK: arith.muli
func.func @integer_product(%a: tensor<?x?xi32>) -> tensor<?x?xi32> {
  %0 = mlarr.matmul %a, %a : (tensor<?x?xi32>, tensor<?x?xi32>) -> tensor<?x?xi32>
  return %0 : tensor<?x?xi32>
}

// CHECK-LABEL: @outer_product
// CHECK-NOT: reduction
// CHECK: arith.mulf
func.func @outer_product(%a: tensor<?x1xf32>, %b: tensor<1x?xf32>) -> !m {
  %0 = mlarr.matmul %a, %b : (tensor<?x1xf32>, tensor<1x?xf32>) -> !m
  return %0 : !m
}

// A part that may be empty cannot be read under a clamp, so a shared
// function copies each.
// CHECK-LABEL: @dynamic_concatenation
// CHECK-NOT: tensor.extract
// CHECK-COUNT-2: call @mlarr.copy_block.float32
func.func @dynamic_concatenation(%a: !m, %b: !m) -> !m {
  %0 = mlarr.concatenate %a, %b {axis = 1} : (!m, !m) -> !m
  return %0 : !m
}

// CHECK-LABEL: @long_sum
// CHECK: arith.addf {{.*}} : f64
func.func @long_sum(%a: tensor<?xf32>) -> tensor<?xf32> {
  %0 = mlarr.cumsum %a {axis = 0, reverse = false} : (tensor<?xf32>) -> tensor<?xf32>
  return %0 : tensor<?xf32>
}

// A check comes before the ops that follow it.
// CHECK-LABEL: @check
// CHECK: scf.if
// CHECK-NEXT: %[[VALUE:.*]] = tensor.extract %arg1
// CHECK-NEXT: mlarr.raise(%[[VALUE]]) {kind = 1 : i32, message = "got {}"}
// CHECK: linalg.generic
func.func @check(%ok: tensor<i1>, %count: tensor<i64>) -> tensor<?xi64> {
  mlarr.check %ok, %count {kind = 1 : i32, message = "got {}"} : tensor<i1>, tensor<i64>
  %n = mlarr.to_size %count : tensor<i64>
  %0 = mlarr.iota [%n] {axis = 0, dtype = i64} : tensor<?xi64>
  return %0 : tensor<?xi64>
}

// A write repeats its values by itself.
// CHECK-LABEL: @broadcast_values
// CHECK-NOT: linalg.generic
// CHECK: vector.broadcast
func.func @broadcast_values(%a: tensor<?xf32>, %x: tensor<f32>, %n: index) -> tensor<?xf32> {
  %0 = mlarr.broadcast_to %x [%n] : tensor<f32> -> tensor<?xf32>
  %1 = mlarr.update %a, %0 [0] [%n] [1] : tensor<?xf32>, tensor<?xf32> -> tensor<?xf32>
  return %1 : tensor<?xf32>
}
