// RUN: mlarr-opt %s --mlarr-graph-pipeline --mlarr-gpu-linalg-pipeline \
// RUN:   | FileCheck %s --implicit-check-not=scf.parallel

// Floats are added in the order of their indices, which takes a sort.
// CHECK-LABEL: @add_floats
// CHECK-NOT: atomic
// CHECK: mlarr.name = "sort"
// CHECK-NOT: atomic
// CHECK: mlarr.name = "scatter_add"
func.func @add_floats(%x: tensor<?x?xf32>, %values: tensor<?x?xf32>, %at: tensor<?xi64>) -> tensor<?x?xf32> {
  %0 = mlarr.scatter %x, %values, %at {axis = 0, accumulate = true, mode = "clip"}
      : (tensor<?x?xf32>, tensor<?x?xf32>, tensor<?xi64>) -> tensor<?x?xf32>
  return %0 : tensor<?x?xf32>
}

// Integers have the same sum in any order.
// CHECK-LABEL: @add_integers
// CHECK-NOT: mlarr.name = "sort"
// CHECK: memref.atomic_rmw addi
func.func @add_integers(%x: tensor<?xi64>, %values: tensor<?xi64>, %at: tensor<?xi64>) -> tensor<?xi64> {
  %0 = mlarr.scatter %x, %values, %at {axis = 0, accumulate = true, mode = "clip"}
      : (tensor<?xi64>, tensor<?xi64>, tensor<?xi64>) -> tensor<?xi64>
  return %0 : tensor<?xi64>
}

// Rows that fit in shared memory need no merging.
// CHECK-LABEL: @short_sorts
// CHECK: mlarr.name = "sort"
// CHECK-NOT: mlarr.name = "sort_merge"
func.func @short_sorts(%x: tensor<?x1024xf32>) -> tensor<?x1024xi64> {
  %0 = mlarr.argsort %x {axis = 1, descending = false} : (tensor<?x1024xf32>) -> tensor<?x1024xi64>
  return %0 : tensor<?x1024xi64>
}

// Many blocks share one long scan, after a launch that totals their parts.
// CHECK-LABEL: @long_scan
// CHECK: mlarr.name = "scan_totals"
// CHECK: gpu.shuffle
// CHECK: mlarr.name = "scan"
func.func @long_scan(%x: tensor<1000000xf32>) -> tensor<1000000xf32> {
  %0 = mlarr.cumsum %x {axis = 0, reverse = false} : (tensor<1000000xf32>) -> tensor<1000000xf32>
  return %0 : tensor<1000000xf32>
}
