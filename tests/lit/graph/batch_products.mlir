// RUN: mlarr-opt %s --mlarr-batch-products --mlarr-pack-factors | FileCheck %s

// Of a step's three products, only the one that the state passes through stays,
// and its matrix is packed before the loop.
// CHECK-LABEL: func @recurrence
// CHECK: mlarr.matmul {{.*}} -> tensor<40x32xf32>
// CHECK: mlarr.transpose {{.*}} -> tensor<2x32x16xf32>
// CHECK: mlarr.loop {{.*}} states(%arg1) inputs
// CHECK-NOT: mlarr.matmul
// CHECK: mlarr.packed_filter
// CHECK-NOT: mlarr.matmul
// CHECK: mlarr.yield
// CHECK: mlarr.matmul {{.*}} : (tensor<32x40xf32>, tensor<40x32xf32>)
func.func @recurrence(%xs: tensor<5x8x32xf32>, %h0: tensor<8x32xf32>, %w: tensor<32x32xf32>) -> (tensor<8x32xf32>, tensor<32x32xf32>) {
  %five = arith.constant 5 : index
  %steps, %r:4 = mlarr.loop %five states(%h0, %w) inputs(%xs) sizes() {
  ^bb0(%h: tensor<8x32xf32>, %total: tensor<32x32xf32>, %x: tensor<8x32xf32>):
    %0 = mlarr.matmul %x, %w : (tensor<8x32xf32>, tensor<32x32xf32>) -> tensor<8x32xf32>
    %1 = mlarr.matmul %h, %w : (tensor<8x32xf32>, tensor<32x32xf32>) -> tensor<8x32xf32>
    %next = "mlarr.add"(%0, %1) : (tensor<8x32xf32>, tensor<8x32xf32>) -> tensor<8x32xf32>
    %2 = mlarr.transpose %next {axes = array<i64: 1, 0>} : (tensor<8x32xf32>) -> tensor<32x8xf32>
    %3 = mlarr.matmul %2, %x : (tensor<32x8xf32>, tensor<8x32xf32>) -> tensor<32x32xf32>
    %4 = "mlarr.add"(%total, %3) : (tensor<32x32xf32>, tensor<32x32xf32>) -> tensor<32x32xf32>
    mlarr.yield %next, %4 : tensor<8x32xf32>, tensor<32x32xf32>
  } : (index, tensor<8x32xf32>, tensor<32x32xf32>, tensor<5x8x32xf32>) -> (tensor<i64>, tensor<8x32xf32>, tensor<32x32xf32>, tensor<5x8x32xf32>, tensor<5x32x32xf32>)
  return %r#0, %r#1 : tensor<8x32xf32>, tensor<32x32xf32>
}

// A factor may be a state that is as wide as an input.
// CHECK-LABEL: func @state_as_factor
// CHECK-NOT: mlarr.matmul
// CHECK: mlarr.yield
// CHECK: mlarr.matmul {{.*}} : (tensor<32x40xf32>, tensor<40x32xf32>)
func.func @state_as_factor(%xs: tensor<5x8x32xf32>, %h0: tensor<8x32xf32>, %w: tensor<32x32xf32>) -> tensor<32x32xf32> {
  %five = arith.constant 5 : index
  %steps, %r:4 = mlarr.loop %five states(%h0, %w) inputs(%xs) sizes() {
  ^bb0(%h: tensor<8x32xf32>, %total: tensor<32x32xf32>, %x: tensor<8x32xf32>):
    %next = "mlarr.add"(%h, %x) : (tensor<8x32xf32>, tensor<8x32xf32>) -> tensor<8x32xf32>
    %0 = mlarr.transpose %h {axes = array<i64: 1, 0>} : (tensor<8x32xf32>) -> tensor<32x8xf32>
    %1 = mlarr.matmul %0, %next : (tensor<32x8xf32>, tensor<8x32xf32>) -> tensor<32x32xf32>
    %2 = "mlarr.add"(%total, %1) : (tensor<32x32xf32>, tensor<32x32xf32>) -> tensor<32x32xf32>
    mlarr.yield %next, %2 : tensor<8x32xf32>, tensor<32x32xf32>
  } : (index, tensor<8x32xf32>, tensor<32x32xf32>, tensor<5x8x32xf32>) -> (tensor<i64>, tensor<8x32xf32>, tensor<32x32xf32>, tensor<5x8x32xf32>, tensor<5x32x32xf32>)
  return %r#1 : tensor<32x32xf32>
}
