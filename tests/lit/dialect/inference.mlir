// RUN: mlarr-opt %s | mlarr-opt | FileCheck %s

// The verifier compares each declared result with the shape rule's, and every form parses back.

// A missing axis or a static 1 broadcasts.
// CHECK-LABEL: func @elementwise
// CHECK: mlarr.add {{.*}} -> tensor<5x?x3xf32>
// CHECK: mlarr.less {{.*}} -> tensor<5x?x3xi1>
func.func @elementwise(%a: tensor<?x1xf32>, %b: tensor<5x1x3xf32>) -> tensor<5x?x3xui32> {
  %sum = mlarr.add %a, %b : (tensor<?x1xf32>, tensor<5x1x3xf32>) -> tensor<5x?x3xf32>
  %less = mlarr.less %a, %b : (tensor<?x1xf32>, tensor<5x1x3xf32>) -> tensor<5x?x3xi1>
  %picked = mlarr.where %less, %a, %sum
      : (tensor<5x?x3xi1>, tensor<?x1xf32>, tensor<5x?x3xf32>) -> tensor<5x?x3xf32>
  %bits = mlarr.bitcast %picked {dtype = ui32} : (tensor<5x?x3xf32>) -> tensor<5x?x3xui32>
  return %bits : tensor<5x?x3xui32>
}

// A result may be more or less static than the rule can tell.
// CHECK-LABEL: func @refined
// CHECK: mlarr.exp {{.*}} -> tensor<4x?xf32>
func.func @refined(%x: tensor<?x3xf32>) -> tensor<4x?xf32> {
  %y = mlarr.exp %x : (tensor<?x3xf32>) -> tensor<4x?xf32>
  return %y : tensor<4x?xf32>
}

// CHECK-LABEL: func @axes
// CHECK: mlarr.matmul {{.*}} -> tensor<7x2x?x5xf32>
func.func @axes(%x: tensor<2x?x4xf32>, %w: tensor<7x1x4x5xf32>) -> tensor<7x2x?x5xf32> {
  %kept = mlarr.sum %x {axes = array<i64: 0, 2>, keepdims = true} : (tensor<2x?x4xf32>) -> tensor<1x?x1xf32>
  %dropped = mlarr.max %x {axes = array<i64: 1>, keepdims = false} : (tensor<2x?x4xf32>) -> tensor<2x4xf32>
  %position = mlarr.argmax %x {axis = 2} : (tensor<2x?x4xf32>) -> tensor<2x?xi64>
  %product = mlarr.matmul %x, %w : (tensor<2x?x4xf32>, tensor<7x1x4x5xf32>) -> tensor<7x2x?x5xf32>
  return %product : tensor<7x2x?x5xf32>
}

// Lists of sizes mix static and dynamic entries.
// CHECK-LABEL: func @layout
// CHECK: mlarr.slice %arg0 [%arg2, 3] [%arg2, 2] [1, -2] : tensor<?x4xf32> -> tensor<?x2xf32>
// CHECK: mlarr.reshape %arg0 [2, %arg2]
// CHECK: mlarr.iota [%arg2, 3] {axis = 1 : i64, dtype = f16}
func.func @layout(%x: tensor<?x4xf32>, %i: tensor<5x6xi32>, %n: index) -> tensor<5x6x4xf32> {
  %window = mlarr.slice %x [%n, 3] [%n, 2] [1, -2] : tensor<?x4xf32> -> tensor<?x2xf32>
  %flat = mlarr.reshape %x [2, %n] : tensor<?x4xf32> -> tensor<2x?xf32>
  %iota = mlarr.iota [%n, 3] {axis = 1, dtype = f16} : tensor<?x3xf16>
  %joined = mlarr.concatenate %x, %window {axis = 1} : (tensor<?x4xf32>, tensor<?x2xf32>) -> tensor<?x6xf32>
  %rows = mlarr.gather %x, %i {axis = 0, mode = "wrap"}
      : (tensor<?x4xf32>, tensor<5x6xi32>) -> tensor<5x6x4xf32>
  return %rows : tensor<5x6x4xf32>
}
