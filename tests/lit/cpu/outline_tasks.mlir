// RUN: mlarr-opt %s --split-input-file --mlarr-adopt-kernel-abi --mlarr-outline-tasks | FileCheck %s

// Equal loops share a task. The grain follows from the cost, and work that is
// known to be small does not go through the pool.
// CHECK-LABEL: func.func @mlarr_shared
// CHECK: %[[GRAIN:.*]] = arith.constant 16 : index
// CHECK: constant @task0
// CHECK: %[[GRAIN64:.*]] = builtin.unrealized_conversion_cast %[[GRAIN]]
// CHECK: llvm.call {{.*}}%[[GRAIN64]]
// CHECK: call @task0
// CHECK: func.func private @task0
// CHECK-NOT: func.func private
func.func @shared(%a: memref<?xindex>, %b: memref<?xindex>, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c9 = arith.constant 9 : index
  scf.parallel (%i) = (%c0) to (%n) step (%c1) {
    memref.store %i, %a[%i] : memref<?xindex>
  } {mlarr.cost = 1024}
  scf.parallel (%i) = (%c0) to (%c9) step (%c1) {
    memref.store %i, %b[%i] : memref<?xindex>
  }
  return
}

// -----

// Without a cost, the trip counts of inner loops decide the grain.
// CHECK-LABEL: func.func @mlarr_inner_loop
// CHECK-NOT: call @task0
// CHECK: constant @task0
func.func @inner_loop(%a: memref<?xindex>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c9 = arith.constant 9 : index
  %many = arith.constant 100000 : index
  scf.parallel (%i) = (%c0) to (%c9) step (%c1) {
    scf.for %j = %c0 to %many step %c1 {
      memref.store %j, %a[%i] : memref<?xindex>
    }
  }
  return
}

// -----

// Allocations are aligned parts of the scratch memory, also in a private
// function. A nested parallel loop runs serially.
// CHECK-LABEL: func.func private @with_scratch(%{{.*}}: !llvm.ptr)
// CHECK: %[[BYTES:.*]] = arith.constant 192 : index
// CHECK: %[[BYTES64:.*]] = builtin.unrealized_conversion_cast %[[BYTES]]
// CHECK: llvm.call {{.*}}%[[BYTES64]])
// CHECK: func.func private @task0
// CHECK-NOT: memref.alloc
// CHECK-NOT: scf.parallel
// CHECK: memref.store
func.func private @with_scratch() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.parallel (%i) = (%c0) to (%c1) step (%c1) {
    %a = memref.alloc() : memref<3xindex>
    %b = memref.alloc() : memref<9xindex>
    scf.parallel (%j) = (%c0) to (%c1) step (%c1) {
      memref.store %i, %a[%j] : memref<3xindex>
      memref.store %i, %b[%j] : memref<9xindex>
    }
  }
  return
}
