// RUN: mlarr-opt %s --canonicalize | FileCheck %s
// RUN: mlarr-opt %s --mlarr-simplify-ops | FileCheck %s

// Ops that change nothing disappear.
// CHECK-LABEL: func @identities
// CHECK-NEXT: return %arg0
func.func @identities(%x: tensor<?x4xi32>) -> tensor<?x4xi32> {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %x, %c0 : tensor<?x4xi32>
  %a = mlarr.cast %x {dtype = i32} : (tensor<?x4xi32>) -> tensor<?x4xi32>
  %b = mlarr.reshape %a [%n, 4] : tensor<?x4xi32> -> tensor<?x4xi32>
  %c = mlarr.transpose %b {axes = array<i64: 0, 1>} : (tensor<?x4xi32>) -> tensor<?x4xi32>
  %d = mlarr.broadcast_to %c [%n, 4] : tensor<?x4xi32> -> tensor<?x4xi32>
  %e = mlarr.slice %d [0, 0] [%n, 4] [1, 1] : tensor<?x4xi32> -> tensor<?x4xi32>
  %f = mlarr.sum %e {axes = array<i64>, keepdims = false} : (tensor<?x4xi32>) -> tensor<?x4xi32>
  %g = mlarr.floor %f : (tensor<?x4xi32>) -> tensor<?x4xi32>
  %h = mlarr.concatenate %g {axis = 0} : (tensor<?x4xi32>) -> tensor<?x4xi32>
  %i = mlarr.bitcast %h {dtype = i32} : (tensor<?x4xi32>) -> tensor<?x4xi32>
  %j = mlarr.negative %i : (tensor<?x4xi32>) -> tensor<?x4xi32>
  %k = mlarr.negative %j : (tensor<?x4xi32>) -> tensor<?x4xi32>
  return %k : tensor<?x4xi32>
}

// Equal types do not prove equal sizes, or the same order.
// CHECK-LABEL: func @not_identities
// CHECK-NEXT: mlarr.reshape
// CHECK-NEXT: mlarr.slice
// CHECK-NEXT: mlarr.slice
// CHECK-NEXT: mlarr.floor
func.func @not_identities(%x: tensor<?x?xf32>, %y: tensor<4xf32>, %n: index) -> (tensor<?x?xf32>, tensor<?x?xf32>, tensor<4xf32>, tensor<4xf32>) {
  %a = mlarr.reshape %x [%n, %n] : tensor<?x?xf32> -> tensor<?x?xf32>
  %b = mlarr.slice %x [0, 0] [%n, %n] [1, 1] : tensor<?x?xf32> -> tensor<?x?xf32>
  %c = mlarr.slice %y [3] [4] [-1] : tensor<4xf32> -> tensor<4xf32>
  %d = mlarr.floor %y : (tensor<4xf32>) -> tensor<4xf32>
  return %a, %b, %c, %d : tensor<?x?xf32>, tensor<?x?xf32>, tensor<4xf32>, tensor<4xf32>
}

// CHECK-LABEL: func @chains
// CHECK-NEXT: mlarr.reshape %arg0 [4, 6]
// CHECK-NEXT: mlarr.transpose %arg0 {axes = array<i64: 2, 1, 0>}
// CHECK-NEXT: mlarr.broadcast_to %arg1 [5, 2, 20]
// CHECK-NEXT: mlarr.slice %arg1 [12] [3] [-4]
// CHECK-NEXT: return
func.func @chains(%x: tensor<2x3x4xf32>, %y: tensor<20xf32>) -> (tensor<4x6xf32>, tensor<4x3x2xf32>, tensor<5x2x20xf32>, tensor<3xf32>) {
  %a = mlarr.reshape %x [24] : tensor<2x3x4xf32> -> tensor<24xf32>
  %b = mlarr.reshape %a [4, 6] : tensor<24xf32> -> tensor<4x6xf32>
  %c = mlarr.transpose %x {axes = array<i64: 1, 2, 0>} : (tensor<2x3x4xf32>) -> tensor<3x4x2xf32>
  %d = mlarr.transpose %c {axes = array<i64: 1, 0, 2>} : (tensor<3x4x2xf32>) -> tensor<4x3x2xf32>
  %e = mlarr.broadcast_to %y [2, 20] : tensor<20xf32> -> tensor<2x20xf32>
  %f = mlarr.broadcast_to %e [5, 2, 20] : tensor<2x20xf32> -> tensor<5x2x20xf32>
  %g = mlarr.slice %y [2] [8] [2] : tensor<20xf32> -> tensor<8xf32>
  %h = mlarr.slice %g [5] [3] [-2] : tensor<8xf32> -> tensor<3xf32>
  return %b, %d, %f, %h : tensor<4x6xf32>, tensor<4x3x2xf32>, tensor<5x2x20xf32>, tensor<3xf32>
}

// Only a cast that loses nothing can be skipped.
// CHECK-LABEL: func @casts
// CHECK-NEXT: mlarr.cast %arg0 {dtype = f16}
// CHECK-NEXT: mlarr.cast {{.*}} {dtype = f32}
// CHECK-NEXT: mlarr.cast %arg1 {dtype = ui16}
// CHECK-NEXT: mlarr.cast {{.*}} {dtype = i64}
// CHECK-NEXT: return %arg0,
func.func @casts(%x: tensor<4xf32>, %i: tensor<4xi8>) -> (tensor<4xf32>, tensor<4xf32>, tensor<4xi64>) {
  %wide = mlarr.cast %x {dtype = f64} : (tensor<4xf32>) -> tensor<4xf64>
  %same = mlarr.cast %wide {dtype = f32} : (tensor<4xf64>) -> tensor<4xf32>
  %narrow = mlarr.cast %x {dtype = f16} : (tensor<4xf32>) -> tensor<4xf16>
  %rounded = mlarr.cast %narrow {dtype = f32} : (tensor<4xf16>) -> tensor<4xf32>
  %unsigned = mlarr.cast %i {dtype = ui16} : (tensor<4xi8>) -> tensor<4xui16>
  %positive = mlarr.cast %unsigned {dtype = i64} : (tensor<4xui16>) -> tensor<4xi64>
  return %same, %rounded, %positive : tensor<4xf32>, tensor<4xf32>, tensor<4xi64>
}

// CHECK-LABEL: func @constant_casts
// CHECK-DAG: dense<-3.000000e+00> : tensor<f32>
// CHECK-DAG: dense<253> : tensor<ui8>
// CHECK-DAG: dense<1.000000e+00> : tensor<f64>
// CHECK-NOT: mlarr.cast
func.func @constant_casts() -> (tensor<f32>, tensor<ui8>, tensor<f64>) {
  %number = mlarr.constant dense<-3> : tensor<i32>
  %true = mlarr.constant dense<true> : tensor<i1>
  %a = mlarr.cast %number {dtype = f32} : (tensor<i32>) -> tensor<f32>
  %b = mlarr.cast %number {dtype = ui8} : (tensor<i32>) -> tensor<ui8>
  %c = mlarr.cast %true {dtype = f64} : (tensor<i1>) -> tensor<f64>
  return %a, %b, %c : tensor<f32>, tensor<ui8>, tensor<f64>
}

// CHECK-LABEL: func @exact_arithmetic
// CHECK-NEXT: %[[SQUARE:.*]] = mlarr.multiply %arg0, %arg0
// CHECK-NEXT: return %[[SQUARE]]
func.func @exact_arithmetic(%x: tensor<?xf32>) -> tensor<?xf32> {
  %one = mlarr.constant dense<1.0> : tensor<f32>
  %two = mlarr.constant dense<2.0> : tensor<f32>
  %zero = mlarr.constant dense<0.0> : tensor<f32>
  %minus_zero = mlarr.constant dense<-0.0> : tensor<f32>
  %true = mlarr.constant dense<true> : tensor<i1>
  %a = mlarr.multiply %one, %x : (tensor<f32>, tensor<?xf32>) -> tensor<?xf32>
  %b = mlarr.divide %a, %one : (tensor<?xf32>, tensor<f32>) -> tensor<?xf32>
  %c = mlarr.subtract %b, %zero : (tensor<?xf32>, tensor<f32>) -> tensor<?xf32>
  %d = mlarr.add %c, %minus_zero : (tensor<?xf32>, tensor<f32>) -> tensor<?xf32>
  %e = mlarr.power %d, %one : (tensor<?xf32>, tensor<f32>) -> tensor<?xf32>
  %f = mlarr.where %true, %e, %zero : (tensor<i1>, tensor<?xf32>, tensor<f32>) -> tensor<?xf32>
  %g = mlarr.power %f, %two : (tensor<?xf32>, tensor<f32>) -> tensor<?xf32>
  return %g : tensor<?xf32>
}

// x + 0 changes -0, x * 0 keeps NaN, and here x * 1 broadcasts.
// CHECK-LABEL: func @inexact_arithmetic
// CHECK: mlarr.add
// CHECK-NEXT: mlarr.multiply
// CHECK-NEXT: mlarr.multiply
func.func @inexact_arithmetic(%x: tensor<1xf32>) -> (tensor<1xf32>, tensor<1xf32>, tensor<4xf32>) {
  %zero = mlarr.constant dense<0.0> : tensor<f32>
  %ones = mlarr.constant dense<1.0> : tensor<4xf32>
  %a = mlarr.add %x, %zero : (tensor<1xf32>, tensor<f32>) -> tensor<1xf32>
  %b = mlarr.multiply %x, %zero : (tensor<1xf32>, tensor<f32>) -> tensor<1xf32>
  %c = mlarr.multiply %x, %ones : (tensor<1xf32>, tensor<4xf32>) -> tensor<4xf32>
  return %a, %b, %c : tensor<1xf32>, tensor<1xf32>, tensor<4xf32>
}

// CHECK-LABEL: func @size_round_trip
// CHECK-NEXT: mlarr.iota [%arg0]
func.func @size_round_trip(%n: index) -> tensor<?xi64> {
  %tensor = mlarr.from_size %n : tensor<i64>
  %size = mlarr.to_size %tensor : tensor<i64>
  %iota = mlarr.iota [%size] {axis = 0, dtype = i64} : tensor<?xi64>
  return %iota : tensor<?xi64>
}

// CHECK-LABEL: func @checks
// CHECK-NOT: "passes"
// CHECK: "fails"
func.func @checks() {
  %true = mlarr.constant dense<true> : tensor<i1>
  %false = mlarr.constant dense<false> : tensor<i1>
  mlarr.check %true {kind = 1 : i32, message = "passes"} : tensor<i1>
  mlarr.check %false {kind = 1 : i32, message = "fails"} : tensor<i1>
  return
}

// A product reads transposed operands in place.
// CHECK-LABEL: func @transposed_product
// CHECK-NEXT: %[[B:.*]] = mlarr.transpose %arg1
// CHECK-NEXT: %[[PRODUCT:.*]] = mlarr.matmul %[[B]], %arg0
// CHECK-NEXT: return %[[PRODUCT]]
func.func @transposed_product(%a: tensor<3x2xf32>, %b: tensor<3x4xf32>) -> tensor<4x2xf32> {
  %at = mlarr.transpose %a {axes = array<i64: 1, 0>} : (tensor<3x2xf32>) -> tensor<2x3xf32>
  %product = mlarr.matmul %at, %b : (tensor<2x3xf32>, tensor<3x4xf32>) -> tensor<2x4xf32>
  %result = mlarr.transpose %product {axes = array<i64: 1, 0>} : (tensor<2x4xf32>) -> tensor<4x2xf32>
  return %result : tensor<4x2xf32>
}
