// RUN: mlarr-opt %s --mlarr-graph-pipeline | FileCheck %s --implicit-check-not=4294967296x --implicit-check-not=2147483648x2x --implicit-check-not=mlarr.scatter --implicit-check-not=mlarr.update

!s = tensor<f32>
!tall = tensor<2147483648x2xf32>
!flat = tensor<4294967296xf32>
!shorter = tensor<4294967295xf32>
!one = tensor<1xf32>
!cell = tensor<1x1xf32>
!grid = tensor<512x512xf32>

// An element passes through a reshape and a write at dynamic offsets.
// CHECK-LABEL: @element
// CHECK: mlarr.where
// CHECK: mlarr.exp {{.*}} -> tensor<f32>
func.func @element(%fill: !s, %value: !s, %i: index, %j: index) -> !one {
  %0 = mlarr.broadcast_to %fill [2147483648, 2] : !s -> !tall
  %1 = mlarr.update %0, %value [%i, 1] [1, 1] [1, 1] : !tall, !s -> !tall
  %2 = mlarr.exp %1 : (!tall) -> !tall
  %3 = mlarr.reshape %2 [4294967296] : !tall -> !flat
  %4 = mlarr.slice %3 [%j] [1] [1] : !flat -> !one
  return %4 : !one
}

// A softmax needs one row, and its diamond computes that row once.
// CHECK-LABEL: @row
// CHECK: mlarr.max {{.*}} (tensor<2xf32>)
// CHECK: mlarr.sum {{.*}} (tensor<2xf32>)
// CHECK-NOT: mlarr.max
func.func @row(%i: index) -> tensor<1x2xf32> {
  %0 = mlarr.iota [2147483648, 2] {axis = 1, dtype = f32} : !tall
  %1 = mlarr.softmax %0 {axis = 1} : (!tall) -> !tall
  %2 = mlarr.slice %1 [%i, 0] [1, 2] [1, 1] : !tall -> tensor<1x2xf32>
  return %2 : tensor<1x2xf32>
}

// Writes whose rows an iota counts need no search.
// CHECK-LABEL: @counted_writes
// CHECK-NOT: mlarr.sum
// CHECK: return
func.func @counted_writes(%zero: !s, %value: !s, %column: tensor<i64>, %i: index) -> !cell {
  %0 = mlarr.broadcast_to %zero [2147483648, 2] : !s -> !tall
  %rows = mlarr.iota [2147483648] {axis = 0, dtype = i64} : tensor<2147483648xi64>
  %1 = mlarr.scatter %0, %value, %rows, %column {axis = 0, mode = "clip", accumulate = true}
      : (!tall, !s, tensor<2147483648xi64>, tensor<i64>) -> !tall
  %2 = mlarr.slice %1 [%i, 0] [1, 1] [1, 1] : !tall -> !cell
  return %2 : !cell
}

// A block of a product is the product of slices.
// CHECK-LABEL: @block
// CHECK: mlarr.slice %arg0 [8, 0] [4, 512]
// CHECK: mlarr.matmul {{.*}} (tensor<4x512xf32>, tensor<512x6xf32>)
func.func @block(%a: !grid, %b: !grid) -> tensor<4x6xf32> {
  %0 = mlarr.matmul %a, %b : (!grid, !grid) -> !grid
  %1 = mlarr.slice %0 [8, 0] [4, 6] [1, 1] : !grid -> tensor<4x6xf32>
  return %1 : tensor<4x6xf32>
}

// What is computed whole anyway is not computed again.
// CHECK-LABEL: @whole_too
// CHECK: %[[WHOLE:.*]] = mlarr.matmul
// CHECK-NOT: mlarr.matmul
// CHECK: mlarr.slice %[[WHOLE]]
func.func @whole_too(%a: !grid) -> (!grid, !cell) {
  %0 = mlarr.matmul %a, %a : (!grid, !grid) -> !grid
  %1 = mlarr.slice %0 [3, 3] [1, 1] [1, 1] : !grid -> !cell
  return %0, %1 : !grid, !cell
}

// A sum of copies is a product.
// CHECK-LABEL: @copies
// CHECK: mlarr.exp {{.*}} -> tensor<f32>
// CHECK: mlarr.multiply {{.*}} -> tensor<f64>
func.func @copies(%fill: !s) -> !s {
  %0 = mlarr.broadcast_to %fill [2147483648, 2] : !s -> !tall
  %1 = mlarr.exp %0 : (!tall) -> !tall
  %2 = mlarr.reshape %1 [4294967296] : !tall -> !flat
  %3 = mlarr.sum %2 {axes = array<i64: 0>, keepdims = false} : (!flat) -> !s
  return %3 : !s
}

// Reads that overlap become one box, so stencils do not multiply their ops.
// CHECK-LABEL: @stencil
// CHECK: mlarr.exp {{.*}} -> tensor<5xf32>
// CHECK-NOT: mlarr.exp
func.func @stencil(%i: index) -> tensor<4xf32> {
  %0 = mlarr.iota [4294967296] {axis = 0, dtype = f32} : !flat
  %1 = mlarr.exp %0 : (!flat) -> !flat
  %2 = mlarr.slice %1 [0] [4294967295] [1] : !flat -> !shorter
  %3 = mlarr.slice %1 [1] [4294967295] [1] : !flat -> !shorter
  %4 = mlarr.add %2, %3 : (!shorter, !shorter) -> !shorter
  %5 = mlarr.slice %4 [%i] [4] [1] : !shorter -> tensor<4xf32>
  return %5 : tensor<4xf32>
}
