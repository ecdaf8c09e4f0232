// RUN: mlarr-opt %s --mlarr-adopt-kernel-abi --mlarr-mark-steps | FileCheck %s

// A nest is one step, whose label starts with its own line. The nests inside a
// loop are marked each time that they run, and that loop is no step.
// CHECK-LABEL: func.func @mlarr_main
// CHECK: llvm.mlir.addressof @label
// CHECK: llvm.mlir.addressof @[[SERIAL:label[0-9]+]]
// CHECK-NEXT: llvm.call
// CHECK-NEXT: scf.for
// CHECK-NEXT: scf.for
// CHECK-NOT: llvm.call
// CHECK: scf.for
// CHECK-NEXT: llvm.mlir.addressof @[[PARALLEL:label[0-9]+]]
// CHECK-NEXT: llvm.call
// CHECK-NEXT: scf.parallel
// CHECK: @[[SERIAL]]("7 3\00")
// CHECK: @[[PARALLEL]]("9\00")
func.func @main(%a: memref<?xindex>, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.for %i = %c0 to %n step %c1 {
    scf.for %j = %c0 to %n step %c1 {
      memref.store %i, %a[%j] : memref<?xindex> loc("f":3:0)
      scf.yield loc("f":7:0)
    } loc("f":7:0)
    scf.yield loc("f":7:0)
  } loc("f":7:0)
  scf.for %i = %c0 to %n step %c1 {
    scf.parallel (%j) = (%c0) to (%n) step (%c1) {
      memref.store %i, %a[%j] : memref<?xindex> loc("f":9:0)
      scf.reduce loc("f":9:0)
    } loc("f":9:0)
  } loc("f":8:0)
  return
}
