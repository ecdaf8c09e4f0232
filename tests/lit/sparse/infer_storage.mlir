// RUN: mlarr-opt %s --pass-pipeline='builtin.module(mlarr-hide-storage,mlarr-differentiate-ops,mlarr-simplify-ops,mlarr-infer-storage{remarks})' --verify-diagnostics --mlir-print-local-scope | FileCheck %s

#csr = #sparse_tensor.encoding<{ map = (d0, d1) -> (d0 : dense, d1 : compressed), posWidth = 64, crdWidth = 64 }>
#rows = #sparse_tensor.encoding<{ map = (d0, d1) -> (d0 : compressed, d1 : dense), posWidth = 64, crdWidth = 64 }>
!csr = tensor<?x?xf32, #csr>
!rows = tensor<?x?xf32, #rows>
!dense = tensor<?x?xf32>

// A constant decides whether zeros stay zeros.
// CHECK-LABEL: @constants
// CHECK: mlarr.maximum {{.*}} -> tensor<?x?xf32, #sparse_tensor.encoding
// CHECK: %[[DENSE:.*]] = mlarr.convert %arg0 {storage = ""}
// CHECK: mlarr.minimum %[[DENSE]], {{.*}} -> tensor<?x?xf32>{{$}}
func.func @constants(%x: !csr) -> (!csr, !dense) {
  %c = mlarr.constant dense<-1.0> : tensor<f32>
  %kept = mlarr.maximum %x, %c : (!csr, tensor<f32>) -> !csr
  // expected-remark @+1 {{minimum has no sparse form}}
  %lost = mlarr.minimum %x, %c : (!csr, tensor<f32>) -> !dense
  return %kept, %lost : !csr, !dense
}

// Only the signature binds: what is inside is inferred, then converted.
// CHECK-LABEL: @declared_result
// CHECK: %[[SUM:.*]] = mlarr.add {{.*}} -> tensor<?x?xf32, #sparse_tensor.encoding
// CHECK: mlarr.convert %[[SUM]] {storage = ""}
func.func @declared_result(%x: !rows, %y: !rows) -> !dense {
  %sum = mlarr.add %x, %y : (!rows, !rows) -> !dense
  return %sum : !dense
}

// The gradient of a lookup never has the size of the table.
// CHECK-LABEL: @embedding
// CHECK-NOT: mlarr.scatter
// CHECK: %[[ROWS:.*]] = mlarr.from_entries
// CHECK-NEXT: return %[[ROWS]]
func.func @embedding(%table: !dense, %at: tensor<?xi64>, %g: !dense) -> !rows {
  %y = mlarr.gather %table, %at {axis = 0, mode = "clip"} : (!dense, tensor<?xi64>) -> !dense
  %d = mlarr.gradient of (%y) with (%g) for (%table) : (!dense), (!dense), (!dense) -> (!rows)
  return %d : !rows
}

// A weight's gradient has only the rows that the sparse factor touches.
// CHECK-LABEL: @weight
// CHECK: %[[ROWS:.*]] = mlarr.matmul {{.*}} -> tensor<?x?xf32, {{.*}}(d0 : compressed, d1 : dense)
// CHECK-NEXT: return %[[ROWS]]
func.func @weight(%x: !csr, %w: !dense, %g: !dense) -> !rows {
  %y = mlarr.matmul %x, %w : (!csr, !dense) -> !dense
  %d = mlarr.gradient of (%y) with (%g) for (%w) : (!dense), (!dense), (!dense) -> (!rows)
  return %d : !rows
}
