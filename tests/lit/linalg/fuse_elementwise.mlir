// RUN: mlarr-opt %s --mlarr-linalg-pipeline --mlir-print-local-scope | FileCheck %s --implicit-check-not=linalg.generic --implicit-check-not=math.

!s = tensor<f32>
!v = tensor<?xf32>
!m = tensor<?x?xf32>

// A chain is one nest, which reads each operand once and has its constants inside.
// CHECK-LABEL: @chain
// CHECK: linalg.generic {{.*}} ins(%arg0, %arg1, %arg2 :
// CHECK: math.tanh
// CHECK: arith.constant 1.0
// CHECK: linalg.yield
func.func @chain(%a: !v, %b: !v, %c: !v) -> !v {
  %one = mlarr.constant dense<1.0> : !s
  %0 = mlarr.multiply %a, %b : (!v, !v) -> !v
  %1 = mlarr.add %0, %c : (!v, !v) -> !v
  %2 = mlarr.tanh %1 : (!v) -> !v
  %3 = mlarr.multiply %2, %a : (!v, !v) -> !v
  %4 = mlarr.add %3, %one : (!v, !s) -> !v
  return %4 : !v
}

// Branches that meet again share their costly source.
// CHECK-LABEL: @diamond
// CHECK: linalg.generic
// CHECK: math.log
// CHECK: math.exp
func.func @diamond(%a: !v) -> !v {
  %x = mlarr.log %a : (!v) -> !v
  %0 = mlarr.exp %x : (!v) -> !v
  %1 = mlarr.multiply %x, %0 : (!v, !v) -> !v
  return %1 : !v
}

// Costly work is not repeated under a broadcast.
// CHECK-LABEL: @costly_under_broadcast
// CHECK: linalg.generic {{.*}} ins(%arg1 :
// CHECK: math.exp
// CHECK: linalg.generic
func.func @costly_under_broadcast(%x: !m, %row: !v) -> !m {
  %0 = mlarr.exp %row : (!v) -> !v
  %1 = mlarr.add %x, %0 : (!m, !v) -> !m
  return %1 : !m
}

// Cheap work is.
// CHECK-LABEL: @cheap_under_broadcast
// CHECK: linalg.generic {{.*}} ins(%arg0, %arg1 :
func.func @cheap_under_broadcast(%x: !m, %row: !v) -> !m {
  %0 = mlarr.negative %row : (!v) -> !v
  %1 = mlarr.add %x, %0 : (!m, !v) -> !m
  return %1 : !m
}

// Two different elements of a costly tensor would be twice the work.
// CHECK-LABEL: @costly_in_two_orders
// CHECK: linalg.generic
// CHECK: math.exp
// CHECK: linalg.generic
// CHECK-SAME: (d0, d1) -> (d1, d0)
func.func @costly_in_two_orders(%x: !m) -> !m {
  %0 = mlarr.exp %x : (!m) -> !m
  %1 = mlarr.transpose %0 {axes = array<i64: 1, 0>} : (!m) -> !m
  %2 = mlarr.add %0, %1 : (!m, !m) -> !m
  return %2 : !m
}

// An optimizer's step stores the weight and both moments from one nest.
// CHECK-LABEL: @adam
// CHECK: %{{.*}}:3 = linalg.generic
// CHECK: math.sqrt
func.func @adam(%w: !v, %g: !v, %mean: !v, %var: !v, %beta: !s) -> (!v, !v, !v) {
  %0 = mlarr.multiply %mean, %beta : (!v, !s) -> !v
  %new_mean = mlarr.add %0, %g : (!v, !v) -> !v
  %1 = mlarr.multiply %g, %g : (!v, !v) -> !v
  %2 = mlarr.multiply %var, %beta : (!v, !s) -> !v
  %new_var = mlarr.add %2, %1 : (!v, !v) -> !v
  %3 = mlarr.sqrt %new_var : (!v) -> !v
  %4 = mlarr.divide %new_mean, %3 : (!v, !v) -> !v
  %new_w = mlarr.subtract %w, %4 : (!v, !v) -> !v
  return %new_w, %new_mean, %new_var : !v, !v, !v
}

// Siblings that share work become one nest, and the shared tensor is not stored.
// CHECK-LABEL: @siblings
// CHECK: %{{.*}}:2 = linalg.generic
// CHECK: math.exp
func.func @siblings(%a: !v, %b: !v) -> (!v, !v) {
  %0 = mlarr.exp %a : (!v) -> !v
  %1 = mlarr.add %0, %b : (!v, !v) -> !v
  %2 = mlarr.multiply %0, %b : (!v, !v) -> !v
  return %1, %2 : !v, !v
}

// A sibling that is needed in between cannot wait. It stores the shared tensor.
// CHECK-LABEL: @siblings_apart
// CHECK: %[[FIRST:.*]]:2 = linalg.generic
// CHECK: math.exp
// CHECK: linalg.generic {{.*}}mlarr.contraction
// CHECK: linalg.generic {{.*}} ins(%[[FIRST]]#1,
func.func @siblings_apart(%a: !m) -> !m {
  %0 = mlarr.exp %a : (!m) -> !m
  %1 = mlarr.negative %0 : (!m) -> !m
  %2 = mlarr.matmul %1, %1 : (!m, !m) -> !m
  %3 = mlarr.multiply %0, %2 : (!m, !m) -> !m
  return %3 : !m
}

// Fused 16-bit floats round after every op, as stored ones do.
// CHECK-LABEL: @rounding
// CHECK: linalg.generic
// CHECK: %[[PRODUCT:.*]] = arith.mulf {{.*}} : f32
// CHECK: %[[ROUNDED:.*]] = arith.truncf %[[PRODUCT]]
// CHECK: %[[WIDE:.*]] = arith.extf %[[ROUNDED]]
// CHECK: arith.addf %[[WIDE]]
func.func @rounding(%a: tensor<8xf16>) -> tensor<8xf16> {
  %0 = mlarr.multiply %a, %a : (tensor<8xf16>, tensor<8xf16>) -> tensor<8xf16>
  %1 = mlarr.add %0, %a : (tensor<8xf16>, tensor<8xf16>) -> tensor<8xf16>
  return %1 : tensor<8xf16>
}

// A fused condition is never widened to a byte.
// CHECK-LABEL: @condition
// CHECK: linalg.generic
// CHECK-NEXT: ^bb0
// CHECK-NEXT: %[[LESS:.*]] = arith.cmpf
// CHECK-NEXT: arith.select %[[LESS]]
func.func @condition(%a: !v, %b: !v) -> !v {
  %0 = mlarr.less %a, %b : (!v, !v) -> tensor<?xi1>
  %1 = mlarr.where %0, %a, %b : (tensor<?xi1>, !v, !v) -> !v
  return %1 : !v
}
