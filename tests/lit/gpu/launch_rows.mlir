// RUN: mlarr-opt %s --mlarr-graph-pipeline --mlarr-gpu-linalg-pipeline --mlarr-gpu-loops-pipeline | FileCheck %s

// Softmax is one launch, and takes no memory but its result's.
// CHECK-LABEL: @softmax
// CHECK: memref.alloc
// CHECK-NOT: memref.alloc
// CHECK: gpu.launch
// CHECK-NOT: gpu.launch
// CHECK: mlarr.name = "rows"
// CHECK-NEXT: return
func.func @softmax(%x: tensor<512x1000xf32>) -> tensor<512x1000xf32> {
  %0 = mlarr.softmax %x {axis = 1} : (tensor<512x1000xf32>) -> tensor<512x1000xf32>
  return %0 : tensor<512x1000xf32>
}

// A few long rows would leave most of the GPU idle.
// CHECK-LABEL: @long_rows
// CHECK-NOT: mlarr.name = "rows"
// CHECK: mlarr.name = "merge"
func.func @long_rows(%x: tensor<8x100000xf32>) -> tensor<8x100000xf32> {
  %0 = mlarr.softmax %x {axis = 1} : (tensor<8x100000xf32>) -> tensor<8x100000xf32>
  return %0 : tensor<8x100000xf32>
}

// With dynamic sizes, the host chooses between the two.
// CHECK-LABEL: @any_rows
// CHECK: mlarr.name = "rows"
// CHECK-NEXT: else
// CHECK: mlarr.name = "reduce"
func.func @any_rows(%x: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %0 = mlarr.softmax %x {axis = 1} : (tensor<?x?xf32>) -> tensor<?x?xf32>
  return %0 : tensor<?x?xf32>
}
