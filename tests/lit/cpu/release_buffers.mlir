// RUN: mlarr-opt %s --mlarr-release-buffers | FileCheck %s --implicit-check-not=memref.copy --implicit-check-not=memref.dealloc

!buffer = memref<4xf32>
func.func private @step(!buffer, !buffer)
func.func private @read(memref<?xf32>) -> i1

// A buffer lives as long as its views are used, and no longer.
// CHECK-LABEL: @last_use
// CHECK: %[[A:.*]] = memref.alloc
// CHECK: call @read
// CHECK-NEXT: memref.dealloc %[[A]]
// CHECK-NEXT: memref.alloc
func.func @last_use() -> !buffer {
  %a = memref.alloc() : !buffer
  %view = memref.cast %a : !buffer to memref<?xf32>
  %flag = call @read(%view) : (memref<?xf32>) -> i1
  %b = memref.alloc() : !buffer
  return %b : !buffer
}

// Each iteration releases the state that it replaces.
// CHECK-LABEL: @carried
// CHECK: scf.for {{.*}} iter_args(%[[STATE:.*]] =
// CHECK: call @step
// CHECK-NEXT: memref.dealloc %[[STATE]]
func.func @carried(%n: index, %c1: index) -> !buffer {
  %start = memref.alloc() : !buffer
  %end = scf.for %i = %c1 to %n step %c1 iter_args(%state = %start) -> !buffer {
    %next = memref.alloc() : !buffer
    func.call @step(%state, %next) : (!buffer, !buffer) -> ()
    scf.yield %next : !buffer
  }
  return %end : !buffer
}

// A loop gets a copy of an initial value that its body also reads.
// CHECK-LABEL: @initial_value_in_use
// CHECK: memref.copy %[[START:.*]], %[[COPY:.*]] :
// CHECK: %[[END:.*]] = scf.for {{.*}} = %[[COPY]])
// CHECK: }
// CHECK-DAG: memref.dealloc %[[START]] :
// CHECK-DAG: memref.dealloc %[[END]] :
func.func @initial_value_in_use(%n: index, %c1: index) {
  %start = memref.alloc() : !buffer
  %end = scf.for %i = %c1 to %n step %c1 iter_args(%state = %start) -> !buffer {
    func.call @step(%start, %state) : (!buffer, !buffer) -> ()
    scf.yield %state : !buffer
  }
  return
}

// A while loop owns a copy of an argument, and its condition passes it on.
// CHECK-LABEL: @while_from_argument
// CHECK: memref.copy
// CHECK: scf.condition
// CHECK: ^bb0(%[[STATE:.*]]: memref
// CHECK: memref.dealloc %[[STATE]]
func.func @while_from_argument(%x: !buffer, %go: i1) -> !buffer {
  %end = scf.while (%state = %x) : (!buffer) -> !buffer {
    scf.condition(%go) %state : !buffer
  } do {
  ^bb0(%state: !buffer):
    %next = memref.alloc() : !buffer
    func.call @step(%state, %next) : (!buffer, !buffer) -> ()
    scf.yield %next : !buffer
  }
  return %end : !buffer
}

// A branch gives away its own buffer, and copies one from outside.
// CHECK-LABEL: @branches
// CHECK: %[[OUTER:.*]] = memref.alloc
// CHECK: } else {
// CHECK: memref.copy %[[OUTER]],
// CHECK: }
// CHECK-NEXT: memref.dealloc %[[OUTER]] :
func.func @branches(%flag: i1) -> !buffer {
  %outer = memref.alloc() : !buffer
  %y = scf.if %flag -> !buffer {
    %inner = memref.alloc() : !buffer
    scf.yield %inner : !buffer
  } else {
    scf.yield %outer : !buffer
  }
  return %y : !buffer
}

// Scratch memory is not released.
// CHECK-LABEL: @scratch
func.func @scratch(%n: index, %c1: index, %x: !buffer) {
  scf.parallel (%i) = (%c1) to (%n) step (%c1) {
    %scratch = memref.alloc() : !buffer
    func.call @step(%x, %scratch) : (!buffer, !buffer) -> ()
  }
  return
}
