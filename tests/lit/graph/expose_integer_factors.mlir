// RUN: mlarr-opt %s --mlarr-expose-integer-factors | FileCheck %s
// RUN: mlarr-opt %s --mlarr-graph-pipeline --mlarr-convert-to-linalg | FileCheck %s --check-prefix=CALL

// The weight is turned and packed as bytes, and the back end skips both casts.
// CHECK-LABEL: func @dense
// CHECK-DAG: %[[X:.*]] = mlarr.cast %arg0
// CHECK-DAG: %[[W:.*]] = mlarr.cast {{.*}} (tensor<2x7x16xi8>) -> tensor<2x7x16xf32>
// CHECK: mlarr.packed_filter %[[X]], %[[W]]
// CALL-LABEL: func @dense
// CALL: mlarr.filter_call {{.*}} : memref<?xi16>, memref<224xi8> to memref<?xf32>
func.func @dense(%x: tensor<?x7xui8>, %w: tensor<32x7xi8>) -> tensor<?x32xf32> {
  %a = mlarr.cast %x {dtype = f32} : (tensor<?x7xui8>) -> tensor<?x7xf32>
  %b = mlarr.cast %w {dtype = f32} : (tensor<32x7xi8>) -> tensor<32x7xf32>
  %t = mlarr.transpose %b {axes = array<i64: 1, 0>} : (tensor<32x7xf32>) -> tensor<7x32xf32>
  %y = mlarr.matmul %a, %t : (tensor<?x7xf32>, tensor<7x32xf32>) -> tensor<?x32xf32>
  return %y : tensor<?x32xf32>
}

// Integer weights alone do not make an integer product.
// CHECK-LABEL: func @float_input
// CHECK: mlarr.matmul
// CALL-LABEL: func @float_input
// CALL-NOT: mlarr.filter_call
func.func @float_input(%x: tensor<?x7xf32>, %w: tensor<7x32xi8>) -> tensor<?x32xf32> {
  %b = mlarr.cast %w {dtype = f32} : (tensor<7x32xi8>) -> tensor<7x32xf32>
  %y = mlarr.matmul %x, %b : (tensor<?x7xf32>, tensor<7x32xf32>) -> tensor<?x32xf32>
  return %y : tensor<?x32xf32>
}

// Unsigned bytes do not fit the kernel's signed weights.
// CHECK-LABEL: func @unsigned_weight
// CHECK: mlarr.matmul
func.func @unsigned_weight(%x: tensor<?x7xi8>, %w: tensor<7x32xui8>) -> tensor<?x32xf32> {
  %a = mlarr.cast %x {dtype = f32} : (tensor<?x7xi8>) -> tensor<?x7xf32>
  %b = mlarr.cast %w {dtype = f32} : (tensor<7x32xui8>) -> tensor<7x32xf32>
  %y = mlarr.matmul %a, %b : (tensor<?x7xf32>, tensor<7x32xf32>) -> tensor<?x32xf32>
  return %y : tensor<?x32xf32>
}
