// RUN: mlarr-opt %s --mlarr-graph-pipeline | FileCheck %s
// RUN: mlarr-opt %s --mlarr-decompose-ops=before-gradients | FileCheck %s --check-prefix=EARLY

// Narrow floats are rounded once, at the end. A composite with a rule waits for differentiation.
// CHECK-LABEL: func @narrow
// CHECK: mlarr.max {{.*}} -> tensor<?x1xf32>
// CHECK: mlarr.exp {{.*}} -> tensor<?x?xf32>
// CHECK: mlarr.cast {{.*}} {dtype = f16}
// CHECK: mlarr.sum {{.*}} -> tensor<f32>
// EARLY-LABEL: func @narrow
// EARLY: mlarr.softmax
// EARLY-NOT: mlarr.mean
func.func @narrow(%x: tensor<?x?xf16>) -> (tensor<?x?xf16>, tensor<f16>) {
  %y = mlarr.softmax %x {axis = 1} : (tensor<?x?xf16>) -> tensor<?x?xf16>
  %m = mlarr.mean %x {axes = array<i64: 0, 1>, keepdims = false} : (tensor<?x?xf16>) -> tensor<f16>
  return %y, %m : tensor<?x?xf16>, tensor<f16>
}

// An empty axis has no maximum, and empty indices need no check.
// CHECK-LABEL: func @empty
// CHECK-NOT: mlarr.max
// CHECK-NOT: mlarr.check
func.func @empty(%x: tensor<3x0xf32>, %i: tensor<0xi64>) -> (tensor<3x0xf32>, tensor<3x0xf32>) {
  %y = mlarr.log_softmax %x {axis = 1} : (tensor<3x0xf32>) -> tensor<3x0xf32>
  %z = mlarr.gather %x, %i {axis = 1, mode = "raise"} : (tensor<3x0xf32>, tensor<0xi64>) -> tensor<3x0xf32>
  return %y, %z : tensor<3x0xf32>, tensor<3x0xf32>
}

// One product serves all batches.
// CHECK-LABEL: func @batched
// CHECK: mlarr.matmul {{.*}} : (tensor<?x4xf32>, tensor<4x5xf32>) -> tensor<?x5xf32>
// CHECK: mlarr.reshape {{.*}} -> tensor<?x3x5xf32>
func.func @batched(%x: tensor<?x3x4xf32>, %w: tensor<4x5xf32>) -> tensor<?x3x5xf32> {
  %y = mlarr.matmul %x, %w : (tensor<?x3x4xf32>, tensor<4x5xf32>) -> tensor<?x3x5xf32>
  return %y : tensor<?x3x5xf32>
}

// A huge unsigned index must not turn negative.
// CHECK-LABEL: func @unsigned
// CHECK: %[[LIMIT:.*]] = mlarr.constant dense<9223372036854775807> : tensor<ui64>
// CHECK: mlarr.minimum %arg1, %[[LIMIT]]
// CHECK: mlarr.gather {{.*}} mode = "clip"} : (tensor<9xf32>, tensor<4xi64>)
// CHECK: mlarr.mod %arg1, {{.*}} -> tensor<4xui64>
// CHECK: mlarr.gather {{.*}} mode = "clip"} : (tensor<9xf32>, tensor<4xi64>)
func.func @unsigned(%x: tensor<9xf32>, %i: tensor<4xui64>) -> (tensor<4xf32>, tensor<4xf32>) {
  %clipped = mlarr.gather %x, %i {axis = 0, mode = "clip"} : (tensor<9xf32>, tensor<4xui64>) -> tensor<4xf32>
  %wrapped = mlarr.gather %x, %i {axis = 0, mode = "wrap"} : (tensor<9xf32>, tensor<4xui64>) -> tensor<4xf32>
  return %clipped, %wrapped : tensor<4xf32>, tensor<4xf32>
}

// The check stays although the result is unused, and `max` never sees an empty tensor.
// CHECK-LABEL: func @checked
// CHECK: %[[PADDED:.*]] = mlarr.concatenate
// CHECK: mlarr.max %[[PADDED]]
// CHECK: mlarr.check {{.*}} {kind = 3 : i32, message = "index {} is out of bounds for axis with size {}"}
// CHECK-NEXT: return
func.func @checked(%x: tensor<?x9xf32>, %i: tensor<?xf32>) {
  %y = mlarr.pick %x, %i {axis = 1, mode = "raise"} : (tensor<?x9xf32>, tensor<?xf32>) -> tensor<?xf32>
  return
}

// An f16 takes 11 bits, so that none rounds up to 1.
// CHECK-LABEL: func @uniform
// CHECK-DAG: dense<21> : tensor<ui32>
// CHECK-DAG: dense<4.8828125E-4> : tensor<f32>
func.func @uniform(%key: tensor<2xui64>, %n: index) -> tensor<?x3xf16> {
  %y = mlarr.random_uniform %key [%n, 3] {dtype = f16} : tensor<2xui64> -> tensor<?x3xf16>
  return %y : tensor<?x3xf16>
}
