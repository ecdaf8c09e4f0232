// RUN: mlarr-opt %s --mlarr-loops-pipeline=target=x86-64-v2 | FileCheck %s --check-prefix=LOOPS
// RUN: mlarr-opt %s --mlarr-loops-pipeline=target=x86-64-v2 --mlarr-llvm-pipeline=target=x86-64-v2 | FileCheck %s
// RUN: not mlarr-opt %s --mlarr-loops-pipeline=target=z80 2>&1 | FileCheck %s --check-prefix=UNKNOWN
// RUN: not mlarr-opt %s --mlarr-llvm-pipeline=target=z80 2>&1 | FileCheck %s --check-prefix=UNKNOWN

// UNKNOWN: error: unknown target 'z80'

#id = affine_map<(i) -> (i)>

// A state that a loop carries costs one allocation and one release a step.
// LOOPS-LABEL: @iterate
// LOOPS: scf.for {{.*}} iter_args(%[[STATE:.*]] =
// LOOPS: memref.alloc(
// LOOPS: scf.parallel
// LOOPS: arith.mulf {{.*}} : vector<4xf32>
// LOOPS: memref.dealloc %[[STATE]]
// LOOPS-NEXT: scf.yield

// Only the entry point is exported, and no loop grows the stack. The product
// and the sum keep their own roundings.
// CHECK: llvm.func @mlarr_iterate(%{{.*}}: !llvm.ptr, %{{.*}}: !llvm.ptr, %{{.*}}: !llvm.ptr)
// CHECK-SAME: target_cpu = "x86-64-v2"
// CHECK: llvm.cond_br
// CHECK-NOT: llvm.alloca
// CHECK: llvm.mlir.global private constant @message("no steps: {}\00")
// CHECK: llvm.func internal @task0
// CHECK: llvm.cond_br
// CHECK-NOT: llvm.alloca
// CHECK: llvm.func internal @task1
// CHECK: llvm.fmul %{{[0-9]+}}, %{{[0-9]+}} : vector<4xf32>
// CHECK-NEXT: llvm.fadd %{{[0-9]+}}, %{{[0-9]+}} : vector<4xf32>
// CHECK-NOT: llvm.alloca
func.func @iterate(%x: tensor<?xf32>, %steps: index) -> (tensor<?xf32> {mlarr.dtype = 11}) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %none = arith.cmpi sle, %steps, %c0 : index
  scf.if %none {
    %value = arith.index_cast %steps : index to i64
    mlarr.raise(%value) {kind = 1 : i32, message = "no steps: {}"}
  }
  %n = tensor.dim %x, %c0 : tensor<?xf32>
  %empty = tensor.empty(%n) : tensor<?xf32>
  %end = scf.for %i = %c0 to %steps step %c1 iter_args(%state = %x) -> tensor<?xf32> {
    %next = linalg.generic {indexing_maps = [#id, #id], iterator_types = ["parallel"]}
        ins(%state : tensor<?xf32>) outs(%empty : tensor<?xf32>) {
    ^bb0(%in: f32, %out: f32):
      %square = arith.mulf %in, %in : f32
      %y = arith.addf %square, %in : f32
      linalg.yield %y : f32
    } -> tensor<?xf32>
    scf.yield %next : tensor<?xf32>
  }
  return %end : tensor<?xf32>
}
