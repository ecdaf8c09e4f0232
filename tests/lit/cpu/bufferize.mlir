// RUN: mlarr-opt %s --mlarr-bufferize | FileCheck %s --implicit-check-not=tensor --implicit-check-not=memref.copy

#id = affine_map<(i) -> (i)>
#unary = {indexing_maps = [#id, #id], iterator_types = ["parallel"]}
#total = {indexing_maps = [#id, affine_map<(i) -> ()>], iterator_types = ["reduction"]}

// Ops that share one tensor.empty get a buffer each.
// CHECK-LABEL: @shared_empty
// CHECK-SAME: (%[[X:.*]]: memref<4xf32>)
// CHECK: %[[A:.*]] = memref.alloc
// CHECK: ins(%[[X]] : {{.*}}) outs(%[[A]] :
// CHECK: %[[B:.*]] = memref.alloc
// CHECK: ins(%[[A]] : {{.*}}) outs(%[[B]] :
// CHECK: return %[[A]], %[[B]]
func.func @shared_empty(%x: tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>) {
  %empty = tensor.empty() : tensor<4xf32>
  %a = linalg.generic #unary ins(%x : tensor<4xf32>) outs(%empty : tensor<4xf32>) {
  ^bb0(%in: f32, %out: f32):
    %y = math.exp %in : f32
    linalg.yield %y : f32
  } -> tensor<4xf32>
  %b = linalg.generic #unary ins(%a : tensor<4xf32>) outs(%empty : tensor<4xf32>) {
  ^bb0(%in: f32, %out: f32):
    %y = math.sin %in : f32
    linalg.yield %y : f32
  } -> tensor<4xf32>
  return %a, %b : tensor<4xf32>, tensor<4xf32>
}

// A fill that is both a result and the start of a reduction is repeated.
// CHECK-LABEL: @shared_fill
// CHECK: linalg.fill {{.*}} outs(%[[ZERO:.*]] :
// CHECK: linalg.fill {{.*}} outs(%[[SUM:.*]] :
// CHECK-NEXT: linalg.generic {{.*}} outs(%[[SUM]] :
// CHECK: return %[[ZERO]], %[[SUM]]
func.func @shared_fill(%x: tensor<?xf32>) -> (tensor<f32>, tensor<f32>) {
  %c0 = arith.constant 0.0 : f32
  %empty = tensor.empty() : tensor<f32>
  %zero = linalg.fill ins(%c0 : f32) outs(%empty : tensor<f32>) -> tensor<f32>
  %sum = linalg.generic #total ins(%x : tensor<?xf32>) outs(%zero : tensor<f32>) {
  ^bb0(%in: f32, %acc: f32):
    %y = arith.addf %acc, %in : f32
    linalg.yield %y : f32
  } -> tensor<f32>
  return %zero, %sum : tensor<f32>, tensor<f32>
}

// An op that accumulates into an argument gets a copy of it.
// CHECK-LABEL: @argument_as_destination
// CHECK-SAME: %[[START:[^:]*]]: memref<f32>)
// CHECK: memref.copy %[[START]], %[[COPY:.*]] :
// CHECK: outs(%[[COPY]] :
func.func @argument_as_destination(%x: tensor<?xf32>, %start: tensor<f32>) -> tensor<f32> {
  %sum = linalg.generic #total ins(%x : tensor<?xf32>) outs(%start : tensor<f32>) {
  ^bb0(%in: f32, %acc: f32):
    %y = arith.addf %acc, %in : f32
    linalg.yield %y : f32
  } -> tensor<f32>
  return %sum : tensor<f32>
}

// A chain of reshapes is one view, and the shape needs no buffer.
// CHECK-LABEL: @reshapes
// CHECK-SAME: (%[[X:.*]]: memref<?x6xf32>, %[[N:.*]]: index)
// CHECK-NEXT: %[[VIEW:.*]] = memref.reinterpret_cast %[[X]] to offset: [0], sizes: [3, %[[N]]], strides: [%[[N]], 1]
// CHECK-NEXT: return %[[VIEW]]
func.func @reshapes(%x: tensor<?x6xf32>, %n: index) -> tensor<3x?xf32> {
  %c3 = arith.constant 3 : index
  %flat = tensor.collapse_shape %x [[0, 1]] : tensor<?x6xf32> into tensor<?xf32>
  %shape = tensor.from_elements %c3, %n : tensor<2xindex>
  %y = tensor.reshape %flat(%shape) : (tensor<?xf32>, tensor<2xindex>) -> tensor<3x?xf32>
  return %y : tensor<3x?xf32>
}

// Choosing between buffers is a branch, so that the choice has one owner.
// CHECK-LABEL: @choice
// CHECK: scf.if {{.*}} -> (memref<4xf32>)
func.func @choice(%flag: i1, %a: tensor<4xf32>, %b: tensor<4xf32>) -> tensor<4xf32> {
  %y = arith.select %flag, %a, %b : tensor<4xf32>
  return %y : tensor<4xf32>
}

// A dead op goes with all that it holds.
// CHECK-LABEL: @dead_loop
// CHECK-NEXT: return
func.func @dead_loop(%n: index) {
  scf.for %i = %n to %n step %n {
    %scratch = memref.alloc(%n) : memref<?xf32>
    scf.for %j = %n to %i step %n {
    }
  }
  return
}
