// RUN: mlarr-opt %s --mlarr-lower-contractions=target=x86-64-v2 | FileCheck %s --check-prefixes=CHECK,V2
// RUN: mlarr-opt %s --mlarr-lower-contractions=target=x86-64-v3 | FileCheck %s --check-prefixes=CHECK,V3
// RUN: mlarr-opt %s --mlarr-lower-contractions=target=x86-64-v4 | FileCheck %s --check-prefixes=CHECK,V4
// RUN: not mlarr-opt %s --mlarr-lower-contractions=target=z80 2>&1 | FileCheck %s --check-prefix=BAD

// Dynamic shapes choose their path at run time. The register tile fits the target.
// CHECK-LABEL: func @dynamic
// CHECK-DAG: call @mlarr.gemm.dots.f32
// CHECK-DAG: call @mlarr.gemm.row_sums.f32
// CHECK-DAG: call @mlarr.gemm.packed_nn.f32
// CHECK-LABEL: func private @mlarr.gemm.strip.f32
// V2-COUNT-12: vector.fma {{.*}} : vector<4xf32>
// V3-COUNT-12: vector.fma {{.*}} : vector<8xf32>
// V4-COUNT-16: vector.fma {{.*}} : vector<16xf32>
// CHECK-NOT: vector.fma
// BAD: unknown target 'z80'
func.func @dynamic(%a: memref<?x?xf32>, %b: memref<?x?xf32>, %c: memref<?x?xf32>) {
  %zero = arith.constant 0.0 : f32
  linalg.fill ins(%zero : f32) outs(%c : memref<?x?xf32>)
  linalg.generic {mlarr.contraction, iterator_types = ["parallel", "parallel", "reduction"],
      indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>,
                       affine_map<(m, n, k) -> (m, n)>]}
      ins(%a, %b : memref<?x?xf32>, memref<?x?xf32>) outs(%c : memref<?x?xf32>) {
  ^bb0(%x: f32, %y: f32, %sum: f32):
    %product = arith.mulf %x, %y : f32
    %next = arith.addf %sum, %product : f32
    linalg.yield %next : f32
  }
  return
}
