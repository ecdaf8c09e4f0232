// RUN: mlarr-opt %s --mlarr-graph-pipeline --mlarr-gpu-linalg-pipeline --mlarr-gpu-loops-pipeline \
// RUN:   --mlarr-gpu-llvm-pipeline=target=sm_90 | FileCheck %s --implicit-check-not=gpu.
// RUN: not mlarr-opt %s --mlarr-gpu-loops-pipeline=target=sm_20 2>&1 | FileCheck %s --check-prefix=UNKNOWN

// UNKNOWN: error: unknown GPU 'sm_20'

// The host's side is an ordinary entry point, which names the PTX for each
// launch. Equal launches share one function, and libdevice is the device's alone.
// CHECK: module attributes {mlarr.gpu = "sm_90"}
// CHECK-NOT: __nv_tanhf
// CHECK: llvm.func @mlarr_twice
// CHECK-SAME: target_cpu = "x86-64-v2"
// CHECK-COUNT-2: llvm.mlir.addressof @name.map_0
// CHECK: module @device
// CHECK: llvm.func @__nv_tanhf
// CHECK: llvm.func @map_0
// CHECK: nvvm.read.ptx.sreg.tid.x
// CHECK: llvm.load {{.*}} {alignment = 16 : i64} : !llvm.ptr -> vector<4xf32>
// CHECK-NOT: llvm.func
// CHECK: llvm.mlir.global private constant @ptx
func.func @twice(%a: tensor<?xf32>, %b: tensor<?xf32>) -> (tensor<?xf32>, tensor<?xf32>) {
  %0 = mlarr.tanh %a : (tensor<?xf32>) -> tensor<?xf32>
  %1 = mlarr.tanh %b : (tensor<?xf32>) -> tensor<?xf32>
  return %0, %1 : tensor<?xf32>, tensor<?xf32>
}
