// RUN: mlarr-opt %s --mlarr-storage-pipeline --mlarr-gpu-sparse-pipeline \
// RUN:   | FileCheck %s --implicit-check-not=linalg.generic --implicit-check-not=scf.parallel

#csr = #sparse_tensor.encoding<{ map = (d0, d1) -> (d0 : dense, d1 : compressed), posWidth = 64, crdWidth = 64 }>
#csc = #sparse_tensor.encoding<{ map = (d0, d1) -> (d1 : dense, d0 : compressed), posWidth = 64, crdWidth = 64 }>
!csr = tensor<?x?xf32, #csr>
!csc = tensor<?x?xf32, #csc>

// The entries of a row are shared out, and their sums merged with shuffles.
// CHECK-LABEL: @by_rows
// CHECK-NOT: mlarr.argsort
// CHECK: gpu.shuffle
// CHECK: mlarr.name = "spmm"
func.func @by_rows(%a: !csr, %x: tensor<?x1xf32>) -> tensor<?x1xf32> {
  %y = mlarr.matmul %a, %x : (!csr, tensor<?x1xf32>) -> tensor<?x1xf32>
  return %y : tensor<?x1xf32>
}

// A product that would scatter sorts its entries into rows instead.
// CHECK-LABEL: @by_columns
// CHECK: mlarr.argsort
// CHECK: mlarr.name = "spmm"
func.func @by_columns(%a: !csc, %x: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %y = mlarr.matmul %a, %x : (!csc, tensor<?x?xf32>) -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}

// A union searches, instead of merging each row in order.
// CHECK-LABEL: @union
// CHECK: mlarr.searchsorted
// CHECK: mlarr.name = "blocks"
func.func @union(%a: !csr, %b: !csr) -> !csr {
  %y = mlarr.add %a, %b : (!csr, !csr) -> !csr
  return %y : !csr
}
