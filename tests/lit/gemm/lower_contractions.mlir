// RUN: mlarr-opt %s --split-input-file --mlarr-lower-contractions | FileCheck %s \
// RUN:   --implicit-check-not=linalg. --implicit-check-not=func.func \
// RUN:   --implicit-check-not=mlarr.contraction

// A static product gets only its own path, and loses its fill.
// CHECK-LABEL: func.func @dense_layer
// CHECK: scf.parallel
// CHECK: call @mlarr.gemm.packed_nt.f32
// CHECK: func.func private @mlarr.gemm.packed_nt.f32
// CHECK: func.func private @mlarr.gemm.pack_transposed16.f32
// CHECK: func.func private @mlarr.gemm.strip.f32
func.func @dense_layer(%a: memref<128x784xf32>, %b: memref<512x784xf32>, %c: memref<128x512xf32>) {
  %zero = arith.constant 0.0 : f32
  linalg.fill ins(%zero : f32) outs(%c : memref<128x512xf32>)
  linalg.generic {mlarr.contraction, iterator_types = ["parallel", "parallel", "reduction"],
      indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (n, k)>,
                       affine_map<(m, n, k) -> (m, n)>]}
      ins(%a, %b : memref<128x784xf32>, memref<512x784xf32>) outs(%c : memref<128x512xf32>) {
  ^bb0(%x: f32, %y: f32, %sum: f32):
    %product = arith.mulf %x, %y : f32
    %next = arith.addf %sum, %product : f32
    linalg.yield %next : f32
  }
  return
}

// -----

// A matrix-vector product packs nothing.
// CHECK-LABEL: func.func @one_row
// CHECK: func.func private @mlarr.gemm.row_sums.f64
func.func @one_row(%a: memref<1x100xf64>, %b: memref<100x300xf64>, %c: memref<1x300xf64>) {
  %zero = arith.constant 0.0 : f64
  linalg.fill ins(%zero : f64) outs(%c : memref<1x300xf64>)
  linalg.generic {mlarr.contraction, iterator_types = ["parallel", "parallel", "reduction"],
      indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>,
                       affine_map<(m, n, k) -> (m, n)>]}
      ins(%a, %b : memref<1x100xf64>, memref<100x300xf64>) outs(%c : memref<1x300xf64>) {
  ^bb0(%x: f64, %y: f64, %sum: f64):
    %product = arith.mulf %x, %y : f64
    %next = arith.addf %sum, %product : f64
    linalg.yield %next : f64
  }
  return
}

// -----

// A long sum is cut into slices, which are added in f64.
// CHECK-LABEL: func.func @long_dot
// CHECK: scf.parallel
// CHECK: func.func private @mlarr.gemm.dots.f32
// CHECK: func.func private @mlarr.gemm.sum_slices.f32
// CHECK: arith.addf {{.*}} : vector<8xf64>
func.func @long_dot(%a: memref<1x5000000000xf32>, %b: memref<5000000000x1xf32>, %c: memref<1x1xf32>) {
  %zero = arith.constant 0.0 : f32
  linalg.fill ins(%zero : f32) outs(%c : memref<1x1xf32>)
  linalg.generic {mlarr.contraction, iterator_types = ["parallel", "parallel", "reduction"],
      indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>,
                       affine_map<(m, n, k) -> (m, n)>]}
      ins(%a, %b : memref<1x5000000000xf32>, memref<5000000000x1xf32>) outs(%c : memref<1x1xf32>) {
  ^bb0(%x: f32, %y: f32, %sum: f32):
    %product = arith.mulf %x, %y : f32
    %next = arith.addf %sum, %product : f32
    linalg.yield %next : f32
  }
  return
}

// -----

// Fifty single rows against one matrix are one product of fifty rows.
// CHECK-LABEL: func.func @shared_right
// CHECK: func.func private @mlarr.gemm.packed_nn.f32
// CHECK: func.func private @mlarr.gemm.pack16.f32
// CHECK: func.func private @mlarr.gemm.strip.f32
func.func @shared_right(%a: memref<50x1x20xf32>, %b: memref<20x30xf32>, %c: memref<50x1x30xf32>) {
  %zero = arith.constant 0.0 : f32
  linalg.fill ins(%zero : f32) outs(%c : memref<50x1x30xf32>)
  linalg.generic {mlarr.contraction, iterator_types = ["parallel", "parallel", "parallel", "reduction"],
      indexing_maps = [affine_map<(b, m, n, k) -> (b, m, k)>, affine_map<(b, m, n, k) -> (k, n)>,
                       affine_map<(b, m, n, k) -> (b, m, n)>]}
      ins(%a, %b : memref<50x1x20xf32>, memref<20x30xf32>) outs(%c : memref<50x1x30xf32>) {
  ^bb0(%x: f32, %y: f32, %sum: f32):
    %product = arith.mulf %x, %y : f32
    %next = arith.addf %sum, %product : f32
    linalg.yield %next : f32
  }
  return
}

// -----

// A dynamic k is found also when both operands broadcast a batch axis.
// CHECK-LABEL: func.func @both_broadcast
// CHECK: func.func private @mlarr.gemm.dots.f32
// CHECK: func.func private @mlarr.gemm.sum_slices.f32
func.func @both_broadcast(%a: memref<1x2x?xf32>, %b: memref<1x30x?xf32>, %c: memref<3x2x30xf32>) {
  %zero = arith.constant 0.0 : f32
  linalg.fill ins(%zero : f32) outs(%c : memref<3x2x30xf32>)
  linalg.generic {mlarr.contraction, iterator_types = ["parallel", "parallel", "parallel", "reduction"],
      indexing_maps = [affine_map<(b, m, n, k) -> (0, m, k)>, affine_map<(b, m, n, k) -> (0, n, k)>,
                       affine_map<(b, m, n, k) -> (b, m, n)>]}
      ins(%a, %b : memref<1x2x?xf32>, memref<1x30x?xf32>) outs(%c : memref<3x2x30xf32>) {
  ^bb0(%x: f32, %y: f32, %sum: f32):
    %product = arith.mulf %x, %y : f32
    %next = arith.addf %sum, %product : f32
    linalg.yield %next : f32
  }
  return
}

// -----

// Only an operand whose last axis is a batch axis is copied.
// CHECK-LABEL: func.func @batch_innermost
// CHECK: %[[COPY:.*]] = memref.alloc() : memref<5x2x20xf32>
// CHECK: linalg.generic {{.*}} outs(%[[COPY]]
// CHECK: linalg.yield
// CHECK: func.func private @mlarr.gemm.dots.f32
func.func @batch_innermost(%a: memref<2x20x5xf32>, %b: memref<5x30x20xf32>, %c: memref<5x2x30xf32>) {
  %zero = arith.constant 0.0 : f32
  linalg.fill ins(%zero : f32) outs(%c : memref<5x2x30xf32>)
  linalg.generic {mlarr.contraction, iterator_types = ["parallel", "parallel", "parallel", "reduction"],
      indexing_maps = [affine_map<(b, m, n, k) -> (m, k, b)>, affine_map<(b, m, n, k) -> (b, n, k)>,
                       affine_map<(b, m, n, k) -> (b, m, n)>]}
      ins(%a, %b : memref<2x20x5xf32>, memref<5x30x20xf32>) outs(%c : memref<5x2x30xf32>) {
  ^bb0(%x: f32, %y: f32, %sum: f32):
    %product = arith.mulf %x, %y : f32
    %next = arith.addf %sum, %product : f32
    linalg.yield %next : f32
  }
  return
}

// -----

// A tiny static product stays an ordinary reduction, which compiles faster.
// CHECK-LABEL: func.func @tiny
// CHECK: linalg.fill
// CHECK: linalg.generic
// CHECK: linalg.yield
func.func @tiny(%a: memref<4x4xf32>, %b: memref<4x4xf32>, %c: memref<4x4xf32>) {
  %zero = arith.constant 0.0 : f32
  linalg.fill ins(%zero : f32) outs(%c : memref<4x4xf32>)
  linalg.generic {mlarr.contraction, iterator_types = ["parallel", "parallel", "reduction"],
      indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>,
                       affine_map<(m, n, k) -> (m, n)>]}
      ins(%a, %b : memref<4x4xf32>, memref<4x4xf32>) outs(%c : memref<4x4xf32>) {
  ^bb0(%x: f32, %y: f32, %sum: f32):
    %product = arith.mulf %x, %y : f32
    %next = arith.addf %sum, %product : f32
    linalg.yield %next : f32
  }
  return
}

// -----

// Integer products stay ordinary reductions.
// CHECK-LABEL: func.func @integers
// CHECK: linalg.fill
// CHECK: linalg.generic
// CHECK: linalg.yield
func.func @integers(%a: memref<?x?xi32>, %b: memref<?x?xi32>, %c: memref<?x?xi32>) {
  %zero = arith.constant 0 : i32
  linalg.fill ins(%zero : i32) outs(%c : memref<?x?xi32>)
  linalg.generic {mlarr.contraction, iterator_types = ["parallel", "parallel", "reduction"],
      indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>,
                       affine_map<(m, n, k) -> (m, n)>]}
      ins(%a, %b : memref<?x?xi32>, memref<?x?xi32>) outs(%c : memref<?x?xi32>) {
  ^bb0(%x: i32, %y: i32, %sum: i32):
    %product = arith.muli %x, %y : i32
    %next = arith.addi %sum, %product : i32
    linalg.yield %next : i32
  }
  return
}
