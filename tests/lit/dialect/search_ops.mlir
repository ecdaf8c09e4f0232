// RUN: mlarr-opt %s --split-input-file --verify-diagnostics | FileCheck %s

// A count may be static or dynamic, and survives a round trip.
// CHECK-LABEL: @counts
// CHECK: mlarr.nonzero %arg0 [%arg2] : tensor<?xi1> -> tensor<?xi64>
// CHECK: mlarr.top_k %arg1 [2] {descending = true} : tensor<?x5xf32> -> tensor<?x2xi64>
func.func @counts(%flags: tensor<?xi1>, %x: tensor<?x5xf32>, %n: index) {
  %0 = mlarr.nonzero %flags[%n] : tensor<?xi1> -> tensor<?xi64>
  %1 = mlarr.top_k %x[2] {descending = true} : tensor<?x5xf32> -> tensor<?x2xi64>
  return
}

// -----

func.func @not_flags(%x: tensor<4xf32>) {
  // expected-error @+2 {{needs a bool vector, got shape (4,) of float32}}
  // expected-error @+1 {{failed to infer returned types}}
  %0 = mlarr.nonzero %x[2] : tensor<4xf32> -> tensor<2xi64>
  return
}

// -----

func.func @two_counts(%x: tensor<4xi1>) {
  // expected-error @+2 {{needs one count, got (2, 2)}}
  // expected-error @+1 {{failed to infer returned types}}
  %0 = mlarr.nonzero %x[2, 2] : tensor<4xi1> -> tensor<2xi64>
  return
}

// -----

func.func @too_many(%x: tensor<4xf32>) {
  // expected-error @+2 {{the last axis of shape (4,) has no 5 elements}}
  // expected-error @+1 {{failed to infer returned types}}
  %0 = mlarr.top_k %x[5] {descending = true} : tensor<4xf32> -> tensor<5xi64>
  return
}

// -----

func.func @rows_differ(%x: tensor<2x4xf32>, %y: tensor<3x4xf32>) {
  // expected-error @+2 {{shapes must match except on a last axis, got (2, 4) and (3, 4)}}
  // expected-error @+1 {{failed to infer returned types}}
  %0 = mlarr.searchsorted %x, %y {right = false} : (tensor<2x4xf32>, tensor<3x4xf32>) -> tensor<3x4xi64>
  return
}
