// RUN: mlarr-opt %s --mlarr-graph-pipeline --mlarr-linalg-pipeline | FileCheck %s
// RUN: mlarr-opt %s --mlarr-graph-pipeline --mlarr-linalg-pipeline --mlarr-loops-pipeline \
// RUN:   --mlarr-adopt-kernel-abi | FileCheck %s --check-prefix=ABI

// The workspace is sized once. Matrices then run in parallel, each in scratch
// memory, and only if they are finite.
// CHECK-LABEL: @singular_values
// CHECK: mlarr.lapack_call "sgesdd"
// CHECK: scf.parallel
// CHECK: scf.if
// CHECK: memref.alloc
// CHECK: mlarr.lapack_call "sgesdd"

// A task may call no service, so the routine is looked up before the loop.
// ABI-LABEL: @mlarr_singular_values
// ABI-COUNT-2: llvm.mlir.addressof
// ABI: scf.parallel
// ABI-NOT: llvm.mlir.addressof
// ABI: return
func.func @singular_values(%a: tensor<?x?x?xf32>) -> tensor<?x?xf32> {
  %u, %s, %vt, %failure = mlarr.svd %a {vectors = false} : (tensor<?x?x?xf32>)
      -> (tensor<?x?x0xf32>, tensor<?x?xf32>, tensor<?x0x?xf32>, tensor<i64>)
  return %s : tensor<?x?xf32>
}
