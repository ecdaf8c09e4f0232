// RUN: mlarr-opt %s --mlarr-graph-pipeline --mlarr-gpu-linalg-pipeline --mlarr-gpu-loops-pipeline | FileCheck %s

// The host fetches a condition that depends on data, and the values for the
// message only if it fails.
// CHECK-LABEL: @checks_data
// CHECK: gpu.memcpy {{.*}} {mlarr.direction = 2 : i64}
// CHECK: scf.if
// CHECK: gpu.memcpy {{.*}} {mlarr.direction = 2 : i64}
// CHECK: mlarr.raise
func.func @checks_data(%ok: tensor<i1>, %value: tensor<i64>) {
  mlarr.check %ok, %value {kind = 1 : i32, message = "got {}"} : tensor<i1>, tensor<i64>
  return
}

// A check of sizes does not touch the device.
// CHECK-LABEL: @checks_sizes
// CHECK-NOT: gpu.
// CHECK: mlarr.raise
// CHECK-NOT: gpu.
// CHECK: return
func.func @checks_sizes(%m: index, %n: index) {
  %a = mlarr.from_size %m : tensor<i64>
  %b = mlarr.from_size %n : tensor<i64>
  %ok = mlarr.less %a, %b : (tensor<i64>, tensor<i64>) -> tensor<i1>
  mlarr.check %ok, %a {kind = 1 : i32, message = "got {}"} : tensor<i1>, tensor<i64>
  return
}

// Launches cannot read the host's constants.
// CHECK-LABEL: @constant
// CHECK: %[[HOST:.*]] = memref.get_global
// CHECK: gpu.memcpy {{.*}}, %[[HOST]] {{.*}} {mlarr.direction = 1 : i64}
// CHECK: gpu.launch
func.func @constant(%x: tensor<3xf32>) -> tensor<3xf32> {
  %0 = mlarr.constant dense<[1.0, 2.0, 3.0]> : tensor<3xf32>
  %1 = mlarr.add %x, %0 : (tensor<3xf32>, tensor<3xf32>) -> tensor<3xf32>
  return %1 : tensor<3xf32>
}

// LAPACK works on copies in the host's memory.
// CHECK-LABEL: @visits_host
// CHECK: memref.alloc({{.*}}) {mlarr.host}
// CHECK: gpu.memcpy {{.*}} {mlarr.direction = 2 : i64}
// CHECK: mlarr.lapack_call "sgesdd"
// CHECK: gpu.memcpy {{.*}} {mlarr.direction = 1 : i64}
func.func @visits_host(%a: tensor<?x?x?xf32>) -> tensor<?x?xf32> {
  %u, %s, %vt, %failure = mlarr.svd %a {vectors = false} : (tensor<?x?x?xf32>)
      -> (tensor<?x?x0xf32>, tensor<?x?xf32>, tensor<?x0x?xf32>, tensor<i64>)
  return %s : tensor<?x?xf32>
}
