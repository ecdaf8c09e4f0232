// RUN: mlarr-opt %s --mlarr-graph-pipeline | FileCheck %s

!v = tensor<?xf32>
!m = tensor<?x?xf32>

// The reverse loop reads the history of the state that it multiplies, and not
// the one whose sizes are all that it needs. It repeats no check.
// CHECK-LABEL: @histories
// CHECK: %[[FORWARD:.*]], %[[TENSORS:.*]]:4 = mlarr.loop
// CHECK: mlarr.check
// CHECK: mlarr.loop {{.*}} inputs(%[[TENSORS]]#2) sizes() attributes {reverse}
// CHECK-NOT: mlarr.check
func.func @histories(%n: index, %x: !v, %g: !v, %ok: tensor<i1>) -> !v {
  %0:5 = mlarr.loop %n states(%x, %x) inputs() sizes() {
  ^bb0(%a: !v, %b: !v):
    mlarr.check %ok {kind = 1 : i32, message = "no"} : tensor<i1>
    %square = mlarr.multiply %a, %a : (!v, !v) -> !v
    %sum = mlarr.add %b, %square : (!v, !v) -> !v
    mlarr.yield %square, %sum : !v, !v
  } : (index, !v, !v) -> (tensor<i64>, !v, !v, !m, !m)
  %1 = mlarr.gradient of (%0#2) with (%g) for (%x) : (!v), (!v), (!v) -> (!v)
  return %1 : !v
}

// A step that reads one element of a capture adds to one element of its gradient.
// CHECK-LABEL: @sparse_reads
// CHECK: attributes {reverse}
// CHECK-NEXT: ^bb0(%[[SUM:[a-z0-9]*]]:
// CHECK-NEXT: %[[NEXT:.*]] = mlarr.scatter %[[SUM]],
// CHECK-NEXT: mlarr.yield %[[NEXT]]
func.func @sparse_reads(%n: index, %x: !v, %at: tensor<?xi64>, %g: !v) -> !v {
  %0:2 = mlarr.loop %n states() inputs(%at) sizes() {
  ^bb0(%i: tensor<i64>):
    %element = mlarr.gather %x, %i {axis = 0, mode = "clip"} : (!v, tensor<i64>) -> tensor<f32>
    mlarr.yield %element : tensor<f32>
  } : (index, tensor<?xi64>) -> (tensor<i64>, !v)
  %1 = mlarr.gradient of (%0#1) with (%g) for (%x) : (!v), (!v), (!v) -> (!v)
  return %1 : !v
}
