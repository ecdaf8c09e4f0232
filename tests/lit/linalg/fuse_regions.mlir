// RUN: mlarr-opt %s --mlarr-linalg-pipeline --mlir-print-local-scope | FileCheck %s --implicit-check-not=linalg.generic --implicit-check-not=math. --implicit-check-not=memref --implicit-check-not=arith.divui

!s = tensor<f32>
!v = tensor<?xf32>
!m = tensor<?x?xf32>
!grid = tensor<64x32xf32>
!flat = tensor<2048xf32>

// A slice computes only the elements that it reads.
// CHECK-LABEL: @slice
// CHECK: linalg.generic {{.*}} outs(%{{.*}} : tensor<4xf32>)
// CHECK: tensor.extract %arg0
// CHECK: math.exp
func.func @slice(%a: !v, %offset: index) -> tensor<4xf32> {
  %0 = mlarr.exp %a : (!v) -> !v
  %1 = mlarr.slice %0 [%offset] [4] [-2] : !v -> tensor<4xf32>
  return %1 : tensor<4xf32>
}

// So do several slices that together read less than the whole.
// CHECK-LABEL: @two_slices
// CHECK: linalg.generic
// CHECK-COUNT-2: math.exp
func.func @two_slices(%a: !flat) -> tensor<4xf32> {
  %0 = mlarr.exp %a : (!flat) -> !flat
  %1 = mlarr.slice %0 [0] [4] [1] : !flat -> tensor<4xf32>
  %2 = mlarr.slice %0 [2044] [4] [1] : !flat -> tensor<4xf32>
  %3 = mlarr.add %1, %2 : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  return %3 : tensor<4xf32>
}

// CHECK-LABEL: @gather_few
// CHECK: linalg.generic {{.*}} ins(%arg1 :
// CHECK: math.exp
func.func @gather_few(%a: !flat, %i: tensor<4xi64>) -> tensor<4xf32> {
  %0 = mlarr.exp %a : (!flat) -> !flat
  %1 = mlarr.gather %0, %i {axis = 0, mode = "clip"} : (!flat, tensor<4xi64>) -> tensor<4xf32>
  return %1 : tensor<4xf32>
}

// A small table that is looked up many times is computed once.
// CHECK-LABEL: @gather_many
// CHECK: %[[TABLE:.*]] = linalg.generic
// CHECK: math.exp
// CHECK: linalg.generic
// CHECK: tensor.extract %[[TABLE]]
func.func @gather_many(%a: tensor<4xf32>, %i: tensor<2048xi64>) -> !flat {
  %0 = mlarr.exp %a : (tensor<4xf32>) -> tensor<4xf32>
  %1 = mlarr.gather %0, %i {axis = 0, mode = "clip"} : (tensor<4xf32>, tensor<2048xi64>) -> !flat
  return %1 : !flat
}

// A reshape moves to the operands, even where nothing is known of the sizes.
// CHECK-LABEL: @flatten
// CHECK: %[[VIEW:.*]] = tensor.reshape %arg0
// CHECK: linalg.generic {{.*}} ins(%[[VIEW]] : tensor<?xf32>)
// CHECK: math.exp
// CHECK: math.sin
func.func @flatten(%a: !m, %n: index) -> !v {
  %0 = mlarr.exp %a : (!m) -> !m
  %1 = mlarr.reshape %0 [%n] : !m -> !v
  %2 = mlarr.sin %1 : (!v) -> !v
  return %2 : !v
}

// Splitting the rows leaves a broadcast along them intact.
// CHECK-LABEL: @split_rows
// CHECK: linalg.generic
// CHECK-SAME: (d0, d1, d2) -> (d2)
// CHECK: math.sin
func.func @split_rows(%a: !grid, %row: tensor<32xf32>) -> tensor<8x8x32xf32> {
  %0 = mlarr.add %a, %row : (!grid, tensor<32xf32>) -> !grid
  %1 = mlarr.reshape %0 [8, 8, 32] : !grid -> tensor<8x8x32xf32>
  %2 = mlarr.sin %1 : (tensor<8x8x32xf32>) -> tensor<8x8x32xf32>
  return %2 : tensor<8x8x32xf32>
}

// Joining a broadcast axis with another would take a division for each element.
// CHECK-LABEL: @join_rows
// CHECK: linalg.generic
// CHECK: tensor.reshape
// CHECK: linalg.generic
// CHECK: math.sin
func.func @join_rows(%a: !grid, %row: tensor<32xf32>) -> !flat {
  %0 = mlarr.add %a, %row : (!grid, tensor<32xf32>) -> !grid
  %1 = mlarr.reshape %0 [2048] : !grid -> !flat
  %2 = mlarr.sin %1 : (!flat) -> !flat
  return %2 : !flat
}

// That pays when few elements are needed.
// CHECK-LABEL: @slice_of_joined_rows
// CHECK: linalg.generic
// CHECK: arith.divui
func.func @slice_of_joined_rows(%a: !grid, %row: tensor<32xf32>) -> tensor<4xf32> {
  %0 = mlarr.add %a, %row : (!grid, tensor<32xf32>) -> !grid
  %1 = mlarr.reshape %0 [2048] : !grid -> !flat
  %2 = mlarr.slice %1 [30] [4] [1] : !flat -> tensor<4xf32>
  return %2 : tensor<4xf32>
}

// One element of a written fill needs no buffer for the fill.
// CHECK-LABEL: @element_of_update
// CHECK: linalg.generic {{.*}} outs(%{{.*}} : tensor<1xf32>)
func.func @element_of_update(%value: !s, %n: index, %i: index, %j: index) -> tensor<1xf32> {
  %one = mlarr.constant dense<1.0> : !s
  %0 = mlarr.broadcast_to %one [%n] : !s -> !v
  %1 = mlarr.update %0, %value [%i] [1] [1] : !v, !s -> !v
  %2 = mlarr.slice %1 [%j] [1] [1] : !v -> tensor<1xf32>
  return %2 : tensor<1xf32>
}

// CHECK-LABEL: @concatenation
// CHECK: linalg.generic
// CHECK: arith.select
// CHECK: math.exp
func.func @concatenation(%a: tensor<?x3xf32>, %b: tensor<?x5xf32>) -> tensor<?x8xf32> {
  %0 = mlarr.concatenate %a, %b {axis = 1} : (tensor<?x3xf32>, tensor<?x5xf32>) -> tensor<?x8xf32>
  %1 = mlarr.exp %0 : (tensor<?x8xf32>) -> tensor<?x8xf32>
  return %1 : tensor<?x8xf32>
}
