// No nest stores a huge tensor, and nothing is written through a buffer.
// RUN: mlarr-opt %s --mlarr-graph-pipeline --mlarr-linalg-pipeline | FileCheck %s --implicit-check-not="-> tensor<2147483648" --implicit-check-not="-> tensor<4294967296" --implicit-check-not=memref --implicit-check-not=mlarr.contraction

!s = tensor<f32>
!long = tensor<2147483648xf32>
!tall = tensor<2147483648x2xf32>
!flat = tensor<4294967296xf32>

// Each reduction computes a shared, costly producer for itself, behind a
// strided write and a reshape that joins axes.
// CHECK-LABEL: @shared
// CHECK-COUNT-2: math.exp
func.func @shared(%value: !s, %i: index) -> (!s, tensor<i64>) {
  %0 = mlarr.iota [2147483648, 2] {axis = 1, dtype = f32} : !tall
  %1 = mlarr.update %0, %value [%i, 0] [5, 1] [3, 1] : !tall, !s -> !tall
  %2 = mlarr.exp %1 : (!tall) -> !tall
  %3 = mlarr.sum %2 {axes = array<i64: 0, 1>, keepdims = false} : (!tall) -> !s
  %4 = mlarr.reshape %2 [4294967296] : !tall -> !flat
  %5 = mlarr.argmax %4 {axis = 0} : (!flat) -> tensor<i64>
  return %3, %5 : !s, tensor<i64>
}

// A short reduction with a huge result is written out inside the next one.
// CHECK-LABEL: @nested
// CHECK: "reduction"
// CHECK-NOT: "reduction"
func.func @nested() -> !s {
  %0 = mlarr.iota [2147483648, 2] {axis = 0, dtype = f32} : !tall
  %1 = mlarr.max %0 {axes = array<i64: 1>, keepdims = false} : (!tall) -> !long
  %2 = mlarr.sum %1 {axes = array<i64: 0>, keepdims = false} : (!long) -> !s
  return %2 : !s
}

// A product of computed operands with a small result is a sum.
// CHECK-LABEL: @product
// CHECK: arith.mulf
func.func @product() -> tensor<2x2xf32> {
  %0 = mlarr.iota [2147483648, 2] {axis = 0, dtype = f32} : !tall
  %1 = mlarr.transpose %0 {axes = array<i64: 1, 0>} : (!tall) -> tensor<2x2147483648xf32>
  %2 = mlarr.matmul %1, %0 : (tensor<2x2147483648xf32>, !tall) -> tensor<2x2xf32>
  return %2 : tensor<2x2xf32>
}
