// RUN: mlarr-opt %s --mlarr-linalg-pipeline | FileCheck %s

!s = tensor<f32>
!v = tensor<?xf32>
!m = tensor<?x?xf32>

// A step is one nest, which reads its row in place. Unused histories and stacks
// take no memory.
// CHECK-LABEL: @fused_step
// CHECK-NOT: memref.alloc
// CHECK: scf.while
// CHECK: linalg.generic
// CHECK-NOT: {{linalg.generic|memref.alloc}}
// CHECK: return
func.func @fused_step(%n: index, %x: !m, %start: !v) -> !v {
  %0:4 = mlarr.loop %n states(%start) inputs(%x) sizes(%n) {
  ^bb0(%state: !v, %row: !v):
    %sum = mlarr.add %state, %row : (!v, !v) -> !v
    %next = mlarr.tanh %sum : (!v) -> !v
    mlarr.yield %next, %sum : !v, !v
  } : (index, !v, !m, index) -> (tensor<i64>, !v, !m, !m)
  return %0#1 : !v
}

// A step writes into its state, but into a copy of a tensor that the next step
// needs too.
// CHECK-LABEL: @writes
// CHECK: scf.while
// CHECK-NOT: memref.copy
// CHECK: scf.parallel
// CHECK: memref.copy
// CHECK: scf.parallel
func.func @writes(%n: index, %x: !v, %y: !s) -> (!v, !v) {
  %outer = mlarr.exp %x : (!v) -> !v
  %0:5 = mlarr.loop %n states(%x, %x) inputs() sizes() {
  ^bb0(%a: !v, %b: !v):
    %1 = mlarr.update %a, %y [0] [%n] [2] : !v, !s -> !v
    %2 = mlarr.update %outer, %y [0] [%n] [2] : !v, !s -> !v
    mlarr.yield %1, %2 : !v, !v
  } : (index, !v, !v) -> (tensor<i64>, !v, !v, !m, !m)
  return %0#1, %0#2 : !v, !v
}
