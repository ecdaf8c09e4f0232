// RUN: mlarr-opt %s --mlarr-storage-pipeline --mlarr-sparse-pipeline -o %t
// RUN: mlarr-opt %t --mlarr-sparsify-pipeline | FileCheck %s --implicit-check-not=sparse_tensor
// RUN: mlarr-opt %t --mlarr-sparsify-pipeline='parallelization=none vector-length=0 prefetch-distance=0' | FileCheck %s --check-prefix=PLAIN
// RUN: not mlarr-opt %t --mlarr-sparsify-pipeline=registers=0 2>&1 | FileCheck %s --check-prefix=OPTIONS
// RUN: not mlarr-opt %t --mlarr-linalg-pipeline 2>&1 | FileCheck %s --check-prefix=EARLY

// PLAIN: @by_rows
// PLAIN-NOT: {{scf.parallel|prefetch|-> \(vector<}}
// OPTIONS: 1 to 32 registers, got 8 and 0
// EARLY: needs loops; run mlarr-sparsify-pipeline first

#csr = #sparse_tensor.encoding<{ map = (d0, d1) -> (d0 : dense, d1 : compressed), posWidth = 64, crdWidth = 64 }>
!csr = tensor<?x?xf32, #csr>
!dense = tensor<?x?xf32>

// Sums stay in registers over a row's entries, so the result needs no zeros first.
// CHECK-LABEL: @by_rows
// CHECK-NOT: linalg.fill
// CHECK: scf.parallel
// CHECK: scf.for {{.*}} -> (vector<64xf32>)
// CHECK-COUNT-4: memref.prefetch
func.func @by_rows(%x: !csr, %d: !dense) -> !dense {
  %y = mlarr.matmul %x, %d : (!csr, !dense) -> !dense
  return %y : !dense
}

// Rows that add to the same elements must not run at the same time.
// CHECK-LABEL: @scatters
// CHECK-NOT: scf.parallel
// CHECK: return
func.func @scatters(%x: !csr) -> tensor<?xf32> {
  %y = mlarr.sum %x {axes = array<i64: 0>, keepdims = false} : (!csr) -> tensor<?xf32>
  return %y : tensor<?xf32>
}

// A row's terms are gathered into vectors; only the matrix's last few are scalars.
// CHECK-LABEL: @gathers
// CHECK: scf.for {{.*}} -> (vector<8xf32>)
// CHECK-NOT: vector.maskedload
// CHECK: vector.reduction
// CHECK: scf.for {{.*}} -> (f32)
func.func @gathers(%x: !csr, %d: tensor<?x1xf32>) -> tensor<?x1xf32> {
  %y = mlarr.matmul %x, %d : (!csr, tensor<?x1xf32>) -> tensor<?x1xf32>
  return %y : tensor<?x1xf32>
}

// Rows are merged once, without a branch, and then packed; both in parallel.
// CHECK-LABEL: @union
// CHECK: scf.parallel
// CHECK: scf.while
// CHECK-NOT: scf.if
// CHECK: arith.addf
// CHECK-NOT: scf.if
// CHECK: scf.reduce
// CHECK: scf.parallel
// CHECK-NOT: scf.while
// CHECK: vector.store
func.func @union(%x: !csr, %y: !csr) -> !csr {
  %sum = mlarr.add %x, %y : (!csr, !csr) -> !csr
  return %sum : !csr
}
