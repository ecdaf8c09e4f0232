// RUN: mlarr-opt %s --mlarr-graph-pipeline --mlarr-gpu-linalg-pipeline --mlarr-gpu-loops-pipeline | FileCheck %s

// A fused chain is one launch. A thread moves 16 bytes at once if the addresses
// allow it, and a grid that is too short goes around a 64-bit loop.
// CHECK-LABEL: @chain
// CHECK: memref.extract_aligned_pointer_as_index
// CHECK: gpu.launch
// CHECK: scf.for
// CHECK: scf.if
// CHECK-COUNT-2: vector.load {{.*}} {mlarr.aligned} : {{.*}}, vector<4xf32>
// CHECK: else
// CHECK-COUNT-4: call @__nv_expf
// CHECK: vector.store {{.*}} {mlarr.aligned} : {{.*}}, vector<4xf32>
// CHECK-NOT: gpu.launch
func.func @chain(%a: tensor<?x?xf32>, %b: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %0 = mlarr.add %a, %b : (tensor<?x?xf32>, tensor<?x?xf32>) -> tensor<?x?xf32>
  %1 = mlarr.exp %0 : (tensor<?x?xf32>) -> tensor<?x?xf32>
  return %1 : tensor<?x?xf32>
}

// Narrow elements get more lanes. A square root is an exact instruction.
// CHECK-LABEL: @halves
// CHECK: vector.load {{.*}} vector<8xf16>
// CHECK: math.sqrt
func.func @halves(%a: tensor<4096xf16>) -> tensor<4096xf16> {
  %0 = mlarr.sqrt %a : (tensor<4096xf16>) -> tensor<4096xf16>
  return %0 : tensor<4096xf16>
}

// A transpose turns padded tiles in shared memory.
// CHECK-LABEL: @transposed
// CHECK: gpu.launch {{.*}} workgroup({{.*}} : memref<1056xf32, 3>)
// CHECK: gpu.barrier
func.func @transposed(%a: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %0 = mlarr.transpose %a {axes = array<i64: 1, 0>} : (tensor<?x?xf32>) -> tensor<?x?xf32>
  return %0 : tensor<?x?xf32>
}

// A short row belongs to part of a warp, which needs only shuffles.
// CHECK-LABEL: @short_rows
// CHECK-NOT: workgroup
// CHECK: arith.addf {{.*}} : f64
// CHECK: gpu.shuffle xor
// CHECK-NOT: gpu.barrier
// CHECK-NOT: gpu.launch
func.func @short_rows(%a: tensor<4096x256xf32>) -> tensor<4096xf32> {
  %0 = mlarr.sum %a {axes = array<i64: 1>, keepdims = false} : (tensor<4096x256xf32>) -> tensor<4096xf32>
  return %0 : tensor<4096xf32>
}

// Many blocks share one long sum, and a second launch merges their parts.
// CHECK-LABEL: @long_sum
// CHECK-NOT: atomic
// CHECK: mlarr.name = "reduce"
// CHECK-NOT: atomic
// CHECK: mlarr.name = "merge"
// CHECK-NOT: gpu.launch
func.func @long_sum(%a: tensor<16777216xf32>) -> tensor<f32> {
  %0 = mlarr.sum %a {axes = array<i64: 0>, keepdims = false} : (tensor<16777216xf32>) -> tensor<f32>
  return %0 : tensor<f32>
}
