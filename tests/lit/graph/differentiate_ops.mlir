// RUN: mlarr-opt %s --mlarr-differentiate-ops --mlarr-simplify-ops | FileCheck %s --implicit-check-not=mlarr.watch

// The second derivative of sin is -sin.
// CHECK-LABEL: func @second_derivative
// CHECK-DAG: %[[MINUS:.*]] = mlarr.negative
// CHECK-DAG: %[[SIN:.*]] = mlarr.sin %arg0
// CHECK: %[[RESULT:.*]] = mlarr.multiply %[[MINUS]], %[[SIN]]
// CHECK-NEXT: return %[[RESULT]]
func.func @second_derivative(%x: tensor<f32>) -> tensor<f32> {
  %one = mlarr.constant dense<1.0> : tensor<f32>
  %outer = mlarr.watch %x : tensor<f32>
  %inner = mlarr.watch %outer : tensor<f32>
  %y = mlarr.sin %inner : (tensor<f32>) -> tensor<f32>
  %first = mlarr.gradient of (%y) with (%one) for (%inner)
      : (tensor<f32>), (tensor<f32>), (tensor<f32>) -> (tensor<f32>)
  %second = mlarr.gradient of (%first) with (%one) for (%outer)
      : (tensor<f32>), (tensor<f32>), (tensor<f32>) -> (tensor<f32>)
  return %second : tensor<f32>
}

// Two watches of one value are two variables.
// CHECK-LABEL: func @separate_variables
// CHECK-NEXT: %[[MINUS:.*]] = mlarr.negative %arg1
// CHECK-NEXT: return %arg1, %[[MINUS]]
func.func @separate_variables(%x: tensor<4xf32>, %g: tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>) {
  %a = mlarr.watch %x : tensor<4xf32>
  %b = mlarr.watch %x : tensor<4xf32>
  %y = mlarr.subtract %a, %b : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  %da, %db = mlarr.gradient of (%y) with (%g) for (%a, %b)
      : (tensor<4xf32>), (tensor<4xf32>), (tensor<4xf32>, tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>)
  return %da, %db : tensor<4xf32>, tensor<4xf32>
}

// A variable may be an output, and be listed twice.
// CHECK-LABEL: func @repeated
// CHECK-NEXT: %[[SUM:.*]] = mlarr.add %arg1, %arg2
// CHECK-NEXT: return %[[SUM]], %[[SUM]]
func.func @repeated(%x: tensor<4xf32>, %g: tensor<4xf32>, %h: tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>) {
  %a, %b = mlarr.gradient of (%x, %x) with (%g, %h) for (%x, %x)
      : (tensor<4xf32>, tensor<4xf32>), (tensor<4xf32>, tensor<4xf32>), (tensor<4xf32>, tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>)
  return %a, %b : tensor<4xf32>, tensor<4xf32>
}

// Broadcast axes are summed, and a dynamic axis never broadcasts.
// CHECK-LABEL: func @broadcast
// CHECK: %[[SUM:.*]] = mlarr.sum %arg2 {axes = array<i64: 0, 2>, keepdims = false}
// CHECK: %[[GRAD:.*]] = mlarr.reshape %[[SUM]] [%{{.*}}, 1]
// CHECK: return %[[GRAD]], %arg2
func.func @broadcast(%a: tensor<?x1xf32>, %b: tensor<5x?x3xf32>, %g: tensor<5x?x3xf32>) -> (tensor<?x1xf32>, tensor<5x?x3xf32>) {
  %y = mlarr.add %a, %b : (tensor<?x1xf32>, tensor<5x?x3xf32>) -> tensor<5x?x3xf32>
  %da, %db = mlarr.gradient of (%y) with (%g) for (%a, %b)
      : (tensor<5x?x3xf32>), (tensor<5x?x3xf32>), (tensor<?x1xf32>, tensor<5x?x3xf32>) -> (tensor<?x1xf32>, tensor<5x?x3xf32>)
  return %da, %db : tensor<?x1xf32>, tensor<5x?x3xf32>
}

// A gradient has exactly its variable's type.
// CHECK-LABEL: func @static_cotangent
// CHECK: mlarr.reshape %arg2 [%c4] : tensor<4xf32> -> tensor<?xf32>
func.func @static_cotangent(%a: tensor<?xf32>, %b: tensor<4xf32>, %g: tensor<4xf32>) -> tensor<?xf32> {
  %y = mlarr.add %a, %b : (tensor<?xf32>, tensor<4xf32>) -> tensor<4xf32>
  %da = mlarr.gradient of (%y) with (%g) for (%a)
      : (tensor<4xf32>), (tensor<4xf32>), (tensor<?xf32>) -> (tensor<?xf32>)
  return %da : tensor<?xf32>
}

// No gradient passes these, so the missing rule of trigamma does not matter.
// CHECK-LABEL: func @stopped
// CHECK: %[[ZERO:.*]] = mlarr.constant dense<0.0
// CHECK: %[[ZEROS:.*]] = mlarr.broadcast_to %[[ZERO]]
// CHECK-NEXT: return %[[ZEROS]]
func.func @stopped(%x: tensor<?xf32>, %table: tensor<9xf32>, %g: tensor<?xf32>) -> tensor<?xf32> {
  %a = mlarr.stop_gradient %x : (tensor<?xf32>) -> tensor<?xf32>
  %b = mlarr.floor %x : (tensor<?xf32>) -> tensor<?xf32>
  %whole = mlarr.cast %x {dtype = i32} : (tensor<?xf32>) -> tensor<?xi32>
  %c = mlarr.cast %whole {dtype = f32} : (tensor<?xi32>) -> tensor<?xf32>
  %d = mlarr.gather %table, %x {axis = 0, mode = "clip"} : (tensor<9xf32>, tensor<?xf32>) -> tensor<?xf32>
  %ab = mlarr.add %a, %b : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
  %cd = mlarr.add %c, %d : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
  %all = mlarr.add %ab, %cd : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
  %y = mlarr.trigamma %all : (tensor<?xf32>) -> tensor<?xf32>
  %dx = mlarr.gradient of (%y) with (%g) for (%x)
      : (tensor<?xf32>), (tensor<?xf32>), (tensor<?xf32>) -> (tensor<?xf32>)
  return %dx : tensor<?xf32>
}

// An integer array has a gradient of its own dtype.
// CHECK-LABEL: func @integers
// CHECK-NEXT: %[[G:.*]] = mlarr.cast %arg2 {dtype = i32}
// CHECK-NEXT: %[[GRAD:.*]] = mlarr.multiply %[[G]], %arg1
// CHECK-NEXT: return %[[GRAD]]
func.func @integers(%a: tensor<4xi32>, %b: tensor<4xi32>, %g: tensor<4xf32>) -> tensor<4xi32> {
  %product = mlarr.multiply %a, %b : (tensor<4xi32>, tensor<4xi32>) -> tensor<4xi32>
  %y = mlarr.cast %product {dtype = f32} : (tensor<4xi32>) -> tensor<4xf32>
  %da = mlarr.gradient of (%y) with (%g) for (%a)
      : (tensor<4xf32>), (tensor<4xf32>), (tensor<4xi32>) -> (tensor<4xi32>)
  return %da : tensor<4xi32>
}

// A second read of a tensor adds only into its own window.
// CHECK-LABEL: func @many_reads
// CHECK: %[[FIRST:.*]] = mlarr.update
// CHECK-NEXT: mlarr.slice %[[FIRST]] [0] [2] [1]
// CHECK-NEXT: mlarr.add {{.*}} -> tensor<2xf32>
// CHECK-NEXT: mlarr.update %[[FIRST]]
// CHECK-NEXT: return
func.func @many_reads(%x: tensor<100xf32>, %g: tensor<2xf32>) -> tensor<100xf32> {
  %a = mlarr.slice %x [0] [2] [1] : tensor<100xf32> -> tensor<2xf32>
  %b = mlarr.slice %x [1] [2] [1] : tensor<100xf32> -> tensor<2xf32>
  %y = mlarr.add %a, %b : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  %dx = mlarr.gradient of (%y) with (%g) for (%x)
      : (tensor<2xf32>), (tensor<2xf32>), (tensor<100xf32>) -> (tensor<100xf32>)
  return %dx : tensor<100xf32>
}

// Slices that split a tensor need no zeros, in whatever order they come.
// CHECK-LABEL: func @split
// CHECK-SAME: %[[FIRST:[^:]*]]: tensor<4x2xf32>, %[[SECOND:[^:]*]]: tensor<4x3xf32>
// CHECK: %[[JOINED:.*]] = mlarr.concatenate %[[FIRST]], %[[SECOND]] {axis = 1
// CHECK-NEXT: return %[[JOINED]]
func.func @split(%da: tensor<4x2xf32>, %db: tensor<4x3xf32>, %x: tensor<4x5xf32>) -> tensor<4x5xf32> {
  %a = mlarr.slice %x [0, 0] [4, 2] [1, 1] : tensor<4x5xf32> -> tensor<4x2xf32>
  %b = mlarr.slice %x [0, 2] [4, 3] [1, 1] : tensor<4x5xf32> -> tensor<4x3xf32>
  %dx = mlarr.gradient of (%b, %a) with (%db, %da) for (%x)
      : (tensor<4x3xf32>, tensor<4x2xf32>), (tensor<4x3xf32>, tensor<4x2xf32>), (tensor<4x5xf32>)
      -> (tensor<4x5xf32>)
  return %dx : tensor<4x5xf32>
}
