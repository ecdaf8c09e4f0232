// RUN: mlarr-opt %s --mlarr-place-results | FileCheck %s --implicit-check-not=memref.copy

memref.global "private" constant @table : memref<2xf32> = dense<[1.0, 2.0]>
func.func private @write(memref<?xf32>)

// The buffer behind a reshape is the result, even if its shape comes later.
// CHECK-LABEL: @reshaped
// CHECK: %[[ROWS:.*]] = arith.divui
// CHECK: %[[RESULT:.*]] = memref.alloc(%[[ROWS]]) : memref<?x2xf32>
// CHECK: %[[FLAT:.*]] = memref.reinterpret_cast %[[RESULT]]
// CHECK: call @write(%[[FLAT]])
// CHECK: return %[[RESULT]]
func.func @reshaped(%n: index) -> memref<?x2xf32> {
  %flat = memref.alloc(%n) : memref<?xf32>
  call @write(%flat) : (memref<?xf32>) -> ()
  %c2 = arith.constant 2 : index
  %rows = arith.divui %n, %c2 : index
  %y = memref.reinterpret_cast %flat to offset: [0], sizes: [%rows, 2], strides: [2, 1]
      : memref<?xf32> to memref<?x2xf32>
  return %y : memref<?x2xf32>
}

// A shape that is read from memory is not known early enough.
// CHECK-LABEL: @shape_from_data
// CHECK: call @write
// CHECK: memref.copy %{{.*}}, %[[RESULT:.*]] :
// CHECK: return %[[RESULT]]
func.func @shape_from_data(%n: index, %size: memref<index>) -> memref<?x2xf32> {
  %flat = memref.alloc(%n) : memref<?xf32>
  call @write(%flat) : (memref<?xf32>) -> ()
  %rows = memref.load %size[] : memref<index>
  %y = memref.reinterpret_cast %flat to offset: [0], sizes: [%rows, 2], strides: [2, 1]
      : memref<?xf32> to memref<?x2xf32>
  return %y : memref<?x2xf32>
}

// An argument, a constant and a second use of a buffer are copied.
// CHECK-LABEL: @not_owned
// CHECK-SAME: (%[[X:.*]]: memref<2xf32>)
// CHECK: %[[TABLE:.*]] = memref.get_global
// CHECK: %[[OWN:.*]] = memref.alloc
// CHECK: memref.copy %[[X]], %[[A:.*]] :
// CHECK: memref.copy %[[TABLE]], %[[B:.*]] :
// CHECK: memref.copy %[[OWN]], %[[C:.*]] :
// CHECK: return %[[A]], %[[B]], %[[OWN]], %[[C]]
func.func @not_owned(%x: memref<2xf32>)
    -> (memref<2xf32>, memref<2xf32>, memref<2xf32>, memref<2xf32>) {
  %table = memref.get_global @table : memref<2xf32>
  %own = memref.alloc() : memref<2xf32>
  return %x, %table, %own, %own : memref<2xf32>, memref<2xf32>, memref<2xf32>, memref<2xf32>
}
