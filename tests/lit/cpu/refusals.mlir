// RUN: mlarr-opt %s --split-input-file --verify-diagnostics --mlarr-lower-generics --mlarr-llvm-pipeline

func.func @strided(%x: memref<4xf32, strided<[2]>>, %v: f32) {
  // expected-error @+1 {{operand 0 must be a dense buffer whose map is a projected permutation}}
  linalg.fill ins(%v : f32) outs(%x : memref<4xf32, strided<[2]>>)
  return
}

// -----

func.func @store_in_body(%x: memref<4xf32>, %y: memref<f32>) {
  linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
      outs(%x : memref<4xf32>) {
  ^bb0(%out: f32):
    // expected-error @+1 {{the body of a generic must have no side effects}}
    memref.store %out, %y[] : memref<f32>
    linalg.yield %out : f32
  }
  return
}

// -----

func.func @strided_load(%x: memref<4xf32, strided<[2]>>, %y: memref<4xf32>) {
  linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
      outs(%y : memref<4xf32>) {
  ^bb0(%out: f32):
    %i = linalg.index 0 : index
    // expected-error @+1 {{must read a dense buffer from outside the body}}
    %v = memref.load %x[%i] : memref<4xf32, strided<[2]>>
    linalg.yield %v : f32
  }
  return
}

// -----

// expected-error @+1 {{a kernel takes tensors and index values, got 'f32'}}
func.func @scalar_argument(%x: f32) {
  return
}

// -----

func.func @no_dtype() -> memref<f32> {
  %y = memref.alloc() : memref<f32>
  // expected-error @+1 {{result 0 needs an allocation of its own and a 'mlarr.dtype'}}
  return %y : memref<f32>
}

// -----

func.func @raise_in_task(%n: index) {
  scf.parallel (%i) = (%n) to (%n) step (%n) {
    // expected-error @+1 {{a parallel loop cannot raise an error}}
    mlarr.raise() {kind = 0 : i32, message = ""}
  }
  return
}

// -----

func.func private @allocates() -> memref<f32> {
  // expected-error @+1 {{is in a function that a parallel loop calls}}
  %a = memref.alloc() : memref<f32>
  return %a : memref<f32>
}

func.func @service_in_task(%n: index) {
  scf.parallel (%i) = (%n) to (%n) step (%n) {
    %a = func.call @allocates() : () -> memref<f32>
  }
  return
}

// -----

func.func @growing_scratch(%n: index) {
  scf.parallel (%i) = (%n) to (%n) step (%n) {
    // expected-error @+1 {{the size of scratch memory must be known before its parallel loop}}
    %a = memref.alloc(%i) : memref<?xindex>
    memref.store %i, %a[%i] : memref<?xindex>
  }
  return
}

// -----

func.func @two_dimensions(%n: index, %a: memref<?x?xindex>) {
  // expected-error @+1 {{a parallel loop has one dimension and no results}}
  scf.parallel (%i, %j) = (%n, %n) to (%n, %n) step (%n, %n) {
    memref.store %i, %a[%i, %j] : memref<?x?xindex>
  }
  return
}
