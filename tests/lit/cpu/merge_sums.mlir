// RUN: mlarr-opt %s --mlarr-linalg-pipeline --mlarr-merge-sums | FileCheck %s

// Sums over the same axes of one tensor read it once.
// CHECK-LABEL: @siblings
// CHECK: %{{.*}}:2 = linalg.generic
// CHECK-NOT: linalg.generic
func.func @siblings(%x: tensor<?x64xf32>, %y: tensor<?x64xf32>) -> (tensor<64xf32>, tensor<64xf32>) {
  %0 = mlarr.sum %x {axes = array<i64: 0>, keepdims = false} : (tensor<?x64xf32>) -> tensor<64xf32>
  %1 = mlarr.multiply %x, %y : (tensor<?x64xf32>, tensor<?x64xf32>) -> tensor<?x64xf32>
  %2 = mlarr.sum %1 {axes = array<i64: 0>, keepdims = false} : (tensor<?x64xf32>) -> tensor<64xf32>
  return %0, %2 : tensor<64xf32>, tensor<64xf32>
}

// One that needs the other stays apart, as does one over other axes.
// CHECK-LABEL: @apart
// CHECK-COUNT-3: = linalg.generic
func.func @apart(%x: tensor<64x64xf32>) -> (tensor<64xf32>, tensor<64xf32>) {
  %0 = mlarr.sum %x {axes = array<i64: 0>, keepdims = false} : (tensor<64x64xf32>) -> tensor<64xf32>
  %1 = mlarr.subtract %x, %0 : (tensor<64x64xf32>, tensor<64xf32>) -> tensor<64x64xf32>
  %2 = mlarr.sum %1 {axes = array<i64: 0>, keepdims = false} : (tensor<64x64xf32>) -> tensor<64xf32>
  %3 = mlarr.sum %x {axes = array<i64: 1>, keepdims = false} : (tensor<64x64xf32>) -> tensor<64xf32>
  return %2, %3 : tensor<64xf32>, tensor<64xf32>
}
