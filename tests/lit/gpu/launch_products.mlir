// RUN: mlarr-opt %s --mlarr-graph-pipeline --mlarr-gpu-linalg-pipeline=target=sm_90 \
// RUN:   --mlarr-gpu-loops-pipeline=target=sm_90 | FileCheck %s --check-prefixes=CHECK,EXACT
// RUN: mlarr-opt %s --mlarr-graph-pipeline --mlarr-gpu-linalg-pipeline=target=sm_90+tf32 \
// RUN:   --mlarr-gpu-loops-pipeline=target=sm_90+tf32 | FileCheck %s --check-prefixes=CHECK,TF32

// Narrow factors are read in place, also transposed, and the result is rounded
// as it is stored: one launch, and no memory but the result's.
// CHECK-LABEL: @narrow
// CHECK: memref.alloc() {{.*}}xf16>
// CHECK-NOT: memref.alloc
// CHECK: gpu.launch
// CHECK: cp.async.cg
// CHECK: cp.async.wait_group 1
// CHECK-NOT: .trans
// CHECK: mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32
// CHECK-NOT: gpu.launch
// CHECK: mlarr.name = "tiles"
// CHECK-NEXT: return
func.func @narrow(%a: tensor<4096x512xf16>, %b: tensor<4096x512xf16>) -> tensor<4096x4096xf16> {
  %t = mlarr.transpose %b {axes = array<i64: 1, 0>} : (tensor<4096x512xf16>) -> tensor<512x4096xf16>
  %c = mlarr.matmul %a, %t : (tensor<4096x512xf16>, tensor<512x4096xf16>) -> tensor<4096x4096xf16>
  return %c : tensor<4096x4096xf16>
}

// f32 reaches the tensor cores only where the target allows it. Few tiles with
// a long sum are cut into slices.
// CHECK-LABEL: @long_sum
// EXACT-NOT: mma.sync
// EXACT: math.fma
// TF32: cvt.rna.tf32.f32
// TF32: mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32
// CHECK: mlarr.name = "tiles"
// CHECK: mlarr.name = "merge_slices"
func.func @long_sum(%a: tensor<64x9000xf32>, %b: tensor<9000x64xf32>) -> tensor<64x64xf32> {
  %c = mlarr.matmul %a, %b : (tensor<64x9000xf32>, tensor<9000x64xf32>) -> tensor<64x64xf32>
  return %c : tensor<64x64xf32>
}

// A vector would fill one column of a tile.
// CHECK-LABEL: @by_vector
// CHECK-NOT: mlarr.name = "tiles"
// CHECK: mlarr.name = "dots"
// CHECK-NOT: mlarr.name = "tiles"
func.func @by_vector(%a: tensor<?x?xf32>, %b: tensor<?x1xf32>) -> tensor<?x1xf32> {
  %c = mlarr.matmul %a, %b : (tensor<?x?xf32>, tensor<?x1xf32>) -> tensor<?x1xf32>
  return %c : tensor<?x1xf32>
}

// With dynamic sizes, the host chooses.
// CHECK-LABEL: @any_size
// CHECK: mlarr.name = "dots"
// CHECK: else
// CHECK: mlarr.name = "tiles"
func.func @any_size(%a: tensor<?x?xf64>, %b: tensor<?x?xf64>) -> tensor<?x?xf64> {
  %c = mlarr.matmul %a, %b : (tensor<?x?xf64>, tensor<?x?xf64>) -> tensor<?x?xf64>
  return %c : tensor<?x?xf64>
}
