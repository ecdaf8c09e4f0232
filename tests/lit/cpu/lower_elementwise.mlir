// RUN: mlarr-opt %s --mlarr-lower-generics=target=x86-64-v3 --cse | FileCheck %s --implicit-check-not=linalg
// RUN: mlarr-opt %s --mlarr-lower-generics=target=x86-64-v4 --cse | FileCheck %s --check-prefix=V4

#i = affine_map<(i) -> (i)>
#ij = affine_map<(i, j) -> (i, j)>
#unary = {indexing_maps = [#i, #i], iterator_types = ["parallel"]}
#indexed = {indexing_maps = [#i], iterator_types = ["parallel"]}

// Contiguous axes are one loop of whole vectors, and only its tail is masked.
// CHECK-LABEL: @contiguous
// CHECK: scf.parallel
// CHECK: scf.for
// CHECK-NEXT: vector.load {{.*}} vector<8xf32>
// CHECK-NEXT: vector.store
// CHECK-NEXT: }
// CHECK: scf.if
// CHECK: vector.maskedload
// CHECK: vector.maskedstore
// V4-LABEL: @contiguous
// V4: vector.load {{.*}} vector<16xf32>
func.func @contiguous(%x: memref<?x?xf32>, %y: memref<?x?xf32>) {
  linalg.generic {indexing_maps = [#ij, #ij], iterator_types = ["parallel", "parallel"]}
      ins(%x : memref<?x?xf32>) outs(%y : memref<?x?xf32>) {
  ^bb0(%in: f32, %out: f32):
    linalg.yield %in : f32
  }
  return
}

// What is the same along a row is computed once, on scalars.
// CHECK-LABEL: @broadcast
// CHECK: scf.for
// CHECK: memref.load
// CHECK-NEXT: math.exp %{{.*}} : f32
// CHECK: scf.for
// CHECK-NOT: math.exp
func.func @broadcast(%x: memref<?x1xf32>, %y: memref<?x?xf32>) {
  linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, 0)>, #ij],
                  iterator_types = ["parallel", "parallel"]}
      ins(%x : memref<?x1xf32>) outs(%y : memref<?x?xf32>) {
  ^bb0(%in: f32, %out: f32):
    %e = math.exp %in : f32
    linalg.yield %e : f32
  }
  return
}

// A tail of known length is a shorter vector.
// CHECK-LABEL: @known_tail
// CHECK-NOT: masked
// CHECK: vector.load {{.*}} vector<3xf32>
// CHECK: vector.store {{.*}} vector<3xf32>
func.func @known_tail(%x: memref<19xf32>, %y: memref<19xf32>) {
  linalg.generic #unary ins(%x : memref<19xf32>) outs(%y : memref<19xf32>) {
  ^bb0(%in: f32, %out: f32):
    linalg.yield %in : f32
  }
  return
}

// Bytes fill a register. Only AVX-512 can mask them.
// CHECK-LABEL: @bytes
// CHECK: vector.load {{.*}} vector<32xi8>
// CHECK-NOT: masked
// V4-LABEL: @bytes
// V4: vector.maskedload {{.*}} vector<64xi8>
func.func @bytes(%x: memref<?xi8>, %y: memref<?xi8>) {
  linalg.generic #unary ins(%x : memref<?xi8>) outs(%y : memref<?xi8>) {
  ^bb0(%in: i8, %out: i8):
    linalg.yield %in : i8
  }
  return
}

// The missing lanes of a tail do not divide by zero.
// CHECK-LABEL: @division
// CHECK: %[[LOADED:.*]] = vector.maskedload %{{.*}}], %[[MASK:[^,]*]],
// CHECK: %[[SAFE:.*]] = arith.select %[[MASK]], %[[LOADED]],
// CHECK: arith.divsi %{{.*}}, %[[SAFE]]
func.func @division(%n: i32, %x: memref<?xi32>, %y: memref<?xi32>) {
  linalg.generic #unary ins(%x : memref<?xi32>) outs(%y : memref<?xi32>) {
  ^bb0(%in: i32, %out: i32):
    %q = arith.divsi %n, %in : i32
    linalg.yield %q : i32
  }
  return
}

// Shifted, reversed and clamped positions need no gather.
// CHECK-LABEL: @slices
// CHECK-NOT: vector.gather
// CHECK: vector.load %arg0
// CHECK: vector.shuffle {{.*}} [7, 6, 5, 4, 3, 2, 1, 0]
// CHECK: scf.if
// CHECK-NEXT: vector.load %arg0
// CHECK-NOT: vector.gather
func.func @slices(%x: memref<?xf32>, %n: index, %y: memref<64xf32>) {
  linalg.generic #indexed outs(%y : memref<64xf32>) {
  ^bb0(%out: f32):
    %i = linalg.index 0 : index
    %shifted = arith.addi %n, %i : index
    %reversed = arith.subi %n, %i : index
    %clamped = arith.minsi %i, %n : index
    %a = memref.load %x[%shifted] : memref<?xf32>
    %b = memref.load %x[%reversed] : memref<?xf32>
    %c = memref.load %x[%clamped] : memref<?xf32>
    %ab = arith.addf %a, %b : f32
    %abc = arith.addf %ab, %c : f32
    linalg.yield %abc : f32
  }
  return
}

// In the tail of a gather, the missing lanes read where the first one does.
// CHECK-LABEL: @gather
// CHECK: vector.gather
// CHECK: vector.extract %{{.*}}[0]
// CHECK: %[[OFFSETS:.*]] = arith.select
// CHECK: vector.gather %arg0[%{{.*}}] [%[[OFFSETS]]]
func.func @gather(%x: memref<?xf32>, %at: memref<?xi64>, %y: memref<?xf32>) {
  linalg.generic #unary ins(%at : memref<?xi64>) outs(%y : memref<?xf32>) {
  ^bb0(%in: i64, %out: f32):
    %i = arith.index_cast %in : i64 to index
    %v = memref.load %x[%i] : memref<?xf32>
    linalg.yield %v : f32
  }
  return
}

// A transposed operand goes through a block on the stack, turned in registers.
// CHECK-LABEL: @transposed
// CHECK: %[[BLOCK:.*]] = memref.alloca
// CHECK: vector.shuffle
// CHECK: vector.store %{{.*}}, %[[BLOCK]]
// CHECK-NOT: memref.load
func.func @transposed(%x: memref<512x512xf32>, %y: memref<512x512xf32>) {
  linalg.generic {indexing_maps = [affine_map<(i, j) -> (j, i)>, #ij],
                  iterator_types = ["parallel", "parallel"]}
      ins(%x : memref<512x512xf32>) outs(%y : memref<512x512xf32>) {
  ^bb0(%in: f32, %out: f32):
    linalg.yield %in : f32
  }
  return
}

// A body with a loop runs on scalars, still in parallel.
// CHECK-LABEL: @with_loop
// CHECK: scf.parallel
// CHECK-NOT: vector
func.func @with_loop(%c1: index, %x: memref<?xf32>, %y: memref<?xf32>) {
  linalg.generic #unary ins(%x : memref<?xf32>) outs(%y : memref<?xf32>) {
  ^bb0(%in: f32, %out: f32):
    %i = linalg.index 0 : index
    %power = scf.for %k = %c1 to %i step %c1 iter_args(%p = %in) -> f32 {
      %next = arith.mulf %p, %in : f32
      scf.yield %next : f32
    }
    linalg.yield %power : f32
  }
  return
}

// A copy onto itself is skipped; any other is parallel.
// CHECK-LABEL: @copy
// CHECK-COUNT-2: memref.extract_aligned_pointer_as_index
// CHECK: %[[DIFFER:.*]] = arith.cmpi ne
// CHECK: scf.if %[[DIFFER]]
// CHECK: scf.parallel
func.func @copy(%x: memref<?xf32>, %y: memref<?xf32>) {
  memref.copy %x, %y : memref<?xf32> to memref<?xf32>
  return
}
