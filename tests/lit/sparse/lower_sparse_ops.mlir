// RUN: mlarr-opt %s --mlarr-storage-pipeline --mlarr-sparse-pipeline | FileCheck %s

#csr = #sparse_tensor.encoding<{ map = (d0, d1) -> (d0 : dense, d1 : compressed), posWidth = 64, crdWidth = 64 }>
#rows = #sparse_tensor.encoding<{ map = (d0, d1) -> (d0 : compressed, d1 : dense), posWidth = 64, crdWidth = 64 }>
!csr = tensor<?x?xf32, #csr>
!rows = tensor<?x?xf32, #rows>
!dense = tensor<?x?xf32>

// An op that keeps zeros is a dense op on the values, which are followed by the extent.
// CHECK-LABEL: @on_values
// CHECK-SAME: (%arg0: tensor<?xi64>, %arg1: tensor<?xi64>, %arg2: tensor<?xf32>, %arg3: tensor<0x?x?xi1>)
// CHECK-NOT: mlarr.kernel
// CHECK: %[[VALUES:.*]] = mlarr.tanh %arg2
// CHECK-NOT: mlarr.kernel
// CHECK: return %arg0, %arg1, %[[VALUES]]
func.func @on_values(%x: !csr) -> !csr {
  %y = mlarr.tanh %x : (!csr) -> !csr
  return %y : !csr
}

// A product that is read only at some entries is computed only there.
// CHECK-LABEL: @sampled
// CHECK-NOT: mlarr.matmul
// CHECK: mlarr.kernel "sampled matmul"
// CHECK-NOT: mlarr.matmul
// CHECK: return
func.func @sampled(%x: !csr, %a: !dense, %b: !dense) -> !csr {
  %product = mlarr.matmul %a, %b : (!dense, !dense) -> !dense
  %weights = mlarr.exp %product : (!dense) -> !dense
  %y = mlarr.multiply %x, %weights : (!csr, !dense) -> !csr
  return %y : !csr
}

// One that is needed whole anyway is not computed twice.
// CHECK-LABEL: @needed_whole
// CHECK: mlarr.matmul
// CHECK-NOT: "sampled matmul"
// CHECK: return
func.func @needed_whole(%x: !csr, %a: !dense, %b: !dense) -> (!csr, !dense) {
  %product = mlarr.matmul %a, %b : (!dense, !dense) -> !dense
  %y = mlarr.multiply %x, %product : (!csr, !dense) -> !csr
  return %y, %product : !csr, !dense
}

// The counts of a split follow the components.
// CHECK-LABEL: @split
// CHECK-SAME: mlarr.split = {inputs = 3 : i64, outputs = 3 : i64
func.func @split(%x: !rows, %g: !dense) -> (!rows, !dense)
    attributes {mlarr.split = {inputs = 1, outputs = 1, residuals = true}} {
  %y = mlarr.negative %x : (!rows) -> !rows
  %d = mlarr.gradient of (%y) with (%g) for (%x) : (!rows), (!dense), (!rows) -> (!dense)
  return %y, %d : !rows, !dense
}
