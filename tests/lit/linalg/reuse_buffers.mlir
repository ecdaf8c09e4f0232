// RUN: mlarr-opt %s --mlarr-linalg-pipeline | FileCheck %s --implicit-check-not=memref.copy --implicit-check-not=memref.alloc

!s = tensor<f32>
!v = tensor<?xf32>
!one = tensor<1xf32>

// An argument is copied once, however many updates follow and read each other.
// CHECK-LABEL: @chain
// CHECK: memref.alloc
// CHECK-NEXT: memref.copy
// CHECK-COUNT-2: scf.parallel
func.func @chain(%a: !v, %x: !s, %i: index, %j: index) -> !v {
  %0 = mlarr.update %a, %x [%i] [1] [1] : !v, !s -> !v
  %1 = mlarr.slice %0 [%i] [1] [1] : !v -> !one
  %2 = mlarr.update %0, %1 [%j] [1] [1] : !v, !one -> !v
  return %2 : !v
}

// CHECK-LABEL: @computed_input
// CHECK: %[[INPUT:.*]] = linalg.generic
// CHECK: %[[BUFFER:.*]] = bufferization.to_memref %[[INPUT]] :
// CHECK: memref.store %{{.*}}, %[[BUFFER]]
func.func @computed_input(%a: !v, %x: !s, %i: index) -> !v {
  %0 = mlarr.exp %a : (!v) -> !v
  %1 = mlarr.update %0, %x [%i] [1] [1] : !v, !s -> !v
  return %1 : !v
}

// Each scatter into shared zeros fills a buffer of its own.
// CHECK-LABEL: @shared_fill
// CHECK-COUNT-2: scf.parallel
func.func @shared_fill(%x: !v, %y: !v, %i: tensor<?xi64>, %n: index) -> (!v, !v) {
  %zero = mlarr.constant dense<0.0> : !s
  %0 = mlarr.broadcast_to %zero [%n] : !s -> !v
  %1 = mlarr.scatter %0, %x, %i {axis = 0, mode = "clip", accumulate = true} : (!v, !v, tensor<?xi64>) -> !v
  %2 = mlarr.scatter %0, %y, %i {axis = 0, mode = "clip", accumulate = true} : (!v, !v, tensor<?xi64>) -> !v
  return %1, %2 : !v, !v
}

// Fusion moves the negation's read past the update, which must then copy.
// CHECK-LABEL: @delayed_read
// CHECK: memref.alloc
// CHECK-NEXT: memref.copy
func.func @delayed_read(%a: tensor<?x?xf32>, %x: !s, %i: index) -> !v {
  %0 = mlarr.sum %a {axes = array<i64: 0>, keepdims = false} : (tensor<?x?xf32>) -> !v
  %1 = mlarr.negative %0 : (!v) -> !v
  %2 = mlarr.update %0, %x [%i] [1] [1] : !v, !s -> !v
  %3 = mlarr.add %1, %2 : (!v, !v) -> !v
  return %3 : !v
}

// The values are the memory that would be overwritten.
// CHECK-LABEL: @own_values
// CHECK: memref.alloc
// CHECK-NEXT: memref.copy
func.func @own_values(%a: tensor<4xf32>) -> tensor<4xf32> {
  %0 = mlarr.exp %a : (tensor<4xf32>) -> tensor<4xf32>
  %1 = mlarr.update %0, %0 [3] [4] [-1] : tensor<4xf32>, tensor<4xf32> -> tensor<4xf32>
  return %1 : tensor<4xf32>
}

// CHECK-LABEL: @constant_input
// CHECK: memref.alloc
// CHECK-NEXT: memref.copy
func.func @constant_input(%x: !s) -> tensor<2xf32> {
  %0 = mlarr.constant dense<[1.0, 2.0]> : tensor<2xf32>
  %1 = mlarr.update %0, %x [0] [1] [1] : tensor<2xf32>, !s -> tensor<2xf32>
  return %1 : tensor<2xf32>
}
