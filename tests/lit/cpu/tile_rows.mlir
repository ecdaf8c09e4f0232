// RUN: mlarr-opt %s --mlarr-graph-pipeline --mlarr-linalg-pipeline --mlarr-bufferize --mlarr-tile-rows | FileCheck %s

// Attention is one parallel loop, whose scores are scratch memory for one tile.
// CHECK-LABEL: func @attention
// CHECK-NOT: memref<4x960x960xf32>
// CHECK: scf.parallel
// CHECK: memref.alloc
// CHECK: mlarr.contraction
// CHECK: math.exp
// CHECK: mlarr.contraction
// CHECK: scf.reduce
// CHECK-NOT: linalg.generic
func.func @attention(%q: tensor<4x960x64xf32>, %k: tensor<4x64x960xf32>) -> tensor<4x960x64xf32> {
  %0 = mlarr.matmul %q, %k : (tensor<4x960x64xf32>, tensor<4x64x960xf32>) -> tensor<4x960x960xf32>
  %1 = mlarr.softmax %0 {axis = 2} : (tensor<4x960x960xf32>) -> tensor<4x960x960xf32>
  %2 = mlarr.matmul %1, %q : (tensor<4x960x960xf32>, tensor<4x960x64xf32>) -> tensor<4x960x64xf32>
  return %2 : tensor<4x960x64xf32>
}

// Two long rows would leave further threads idle.
// CHECK-LABEL: func @two_rows
// CHECK-NOT: scf.parallel
func.func @two_rows(%x: tensor<2x100000xf32>) -> tensor<2x100000xf32> {
  %0 = mlarr.softmax %x {axis = 1} : (tensor<2x100000xf32>) -> tensor<2x100000xf32>
  return %0 : tensor<2x100000xf32>
}

// A reduction across rows needs all of them.
// CHECK-LABEL: func @columns
// CHECK-NOT: scf.parallel
func.func @columns(%x: tensor<1000x1000xf32>) -> tensor<1000x1000xf32> {
  %0 = mlarr.softmax %x {axis = 0} : (tensor<1000x1000xf32>) -> tensor<1000x1000xf32>
  return %0 : tensor<1000x1000xf32>
}
