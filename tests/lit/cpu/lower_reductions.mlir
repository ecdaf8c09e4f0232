// RUN: mlarr-opt %s --mlarr-lower-generics --cse | FileCheck %s --implicit-check-not=linalg

#i = affine_map<(i) -> (i)>
#ij = affine_map<(i, j) -> (i, j)>
#total = {indexing_maps = [#i, affine_map<(i) -> ()>], iterator_types = ["reduction"]}
#rows = {indexing_maps = [#ij, affine_map<(i, j) -> (i)>], iterator_types = ["parallel", "reduction"]}

// A float32 sum runs in float64. A single result is still computed in parallel,
// from partial sums that are merged in order.
// CHECK-LABEL: @total
// CHECK: %[[PARTS:.*]] = memref.alloc(%{{.*}}) : memref<?xf64>
// CHECK: scf.parallel
// CHECK: arith.addf {{.*}} : vector<16xf64>
// CHECK: memref.store %{{.*}}, %[[PARTS]]
// CHECK: mlarr.cost
// CHECK: scf.for
// CHECK: memref.load %[[PARTS]]
// CHECK: memref.dealloc %[[PARTS]]
func.func @total(%x: memref<1000000xf32>, %y: memref<f32>) {
  %zero = arith.constant 0.0 : f32
  linalg.fill ins(%zero : f32) outs(%y : memref<f32>)
  linalg.generic #total ins(%x : memref<1000000xf32>) outs(%y : memref<f32>) {
  ^bb0(%in: f32, %acc: f32):
    %sum = arith.addf %acc, %in : f32
    linalg.yield %sum : f32
  }
  return
}

// Short rows need no partial results, and the fill needs no loop.
// CHECK-LABEL: @short_rows
// CHECK-NOT: memref.alloc
// CHECK: scf.parallel
// CHECK: arith.maxsi {{.*}} : vector<8xi32>
// CHECK-NOT: scf.parallel
func.func @short_rows(%x: memref<?x24xi32>, %y: memref<?xi32>) {
  %lowest = arith.constant -2147483648 : i32
  linalg.fill ins(%lowest : i32) outs(%y : memref<?xi32>)
  linalg.generic #rows ins(%x : memref<?x24xi32>) outs(%y : memref<?xi32>) {
  ^bb0(%in: i32, %acc: i32):
    %max = arith.maxsi %acc, %in : i32
    linalg.yield %max : i32
  }
  return
}

// Vectors follow the input's memory, whatever the order of the iterators.
// CHECK-LABEL: @columns
// CHECK: memref.alloca() {{.*}} : memref<1064xf64>
// CHECK-NOT: vector.from_elements
// CHECK: vector.load {{.*}} vector<16xf32>
func.func @columns(%x: memref<100x64xf32>, %y: memref<64xf32>) {
  %zero = arith.constant 0.0 : f32
  linalg.fill ins(%zero : f32) outs(%y : memref<64xf32>)
  linalg.generic {indexing_maps = [affine_map<(i, j) -> (j, i)>, affine_map<(i, j) -> (i)>],
                  iterator_types = ["parallel", "reduction"]}
      ins(%x : memref<100x64xf32>) outs(%y : memref<64xf32>) {
  ^bb0(%in: f32, %acc: f32):
    %sum = arith.addf %acc, %in : f32
    linalg.yield %sum : f32
  }
  return
}

// A body whose order matters runs in order, on its result's memory.
// CHECK-LABEL: @ordered
// CHECK-NOT: scf.parallel
// CHECK: scf.for
// CHECK: arith.subf {{.*}} : f32
// CHECK-NEXT: memref.store
func.func @ordered(%x: memref<?xf32>, %y: memref<f32>) {
  %zero = arith.constant 0.0 : f32
  linalg.fill ins(%zero : f32) outs(%y : memref<f32>)
  linalg.generic #total ins(%x : memref<?xf32>) outs(%y : memref<f32>) {
  ^bb0(%in: f32, %acc: f32):
    %next = arith.subf %in, %acc : f32
    linalg.yield %next : f32
  }
  return
}

// An integer product runs along the rows of its right operand.
// CHECK-LABEL: @integer_product
// CHECK-NOT: vector.from_elements
// CHECK: vector.load %{{.*}} vector<16xi32>
// CHECK-NOT: vector.from_elements
func.func @integer_product(%a: memref<64x64xi32>, %b: memref<64x64xi32>, %c: memref<64x64xi32>) {
  %zero = arith.constant 0 : i32
  linalg.fill ins(%zero : i32) outs(%c : memref<64x64xi32>)
  linalg.generic {indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>,
                                   affine_map<(m, n, k) -> (m, n)>],
                  iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%a, %b : memref<64x64xi32>, memref<64x64xi32>) outs(%c : memref<64x64xi32>) {
  ^bb0(%x: i32, %y: i32, %acc: i32):
    %product = arith.muli %x, %y : i32
    %sum = arith.addi %acc, %product : i32
    linalg.yield %sum : i32
  }
  return
}

// An operand that only gives the extent takes no memory.
// CHECK-LABEL: @extent_only
// CHECK-NOT: xi8>
func.func @extent_only(%n: index, %term: i32, %y: memref<i32>) {
  %zero = arith.constant 0 : i32
  %extent = memref.alloc(%n) : memref<0x?xi8>
  linalg.fill ins(%zero : i32) outs(%y : memref<i32>)
  linalg.generic {indexing_maps = [affine_map<(i) -> (0, i)>, affine_map<(i) -> ()>],
                  iterator_types = ["reduction"]}
      ins(%extent : memref<0x?xi8>) outs(%y : memref<i32>) {
  ^bb0(%unused: i8, %acc: i32):
    %sum = arith.addi %acc, %term : i32
    linalg.yield %sum : i32
  }
  memref.dealloc %extent : memref<0x?xi8>
  return
}

// A reduction that reads no memory runs its vectors along its longest axis.
// CHECK-LABEL: @long_axis
// CHECK: arith.addi {{.*}} : vector<8xi64>
func.func @long_axis(%extents: memref<0x1000000x2xi8>, %y: memref<i64>) {
  %zero = arith.constant 0 : i64
  linalg.fill ins(%zero : i64) outs(%y : memref<i64>)
  linalg.generic {indexing_maps = [affine_map<(i, j) -> (0, i, j)>, affine_map<(i, j) -> ()>],
                  iterator_types = ["reduction", "reduction"]}
      ins(%extents : memref<0x1000000x2xi8>) outs(%y : memref<i64>) {
  ^bb0(%unread: i8, %acc: i64):
    %i = linalg.index 0 : index
    %j = linalg.index 1 : index
    %mixed = arith.xori %i, %j : index
    %term = arith.index_cast %mixed : index to i64
    %sum = arith.addi %acc, %term : i64
    linalg.yield %sum : i64
  }
  return
}
