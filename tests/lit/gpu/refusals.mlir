// RUN: mlarr-opt %s --split-input-file --verify-diagnostics --mlarr-gpu-loops-pipeline

// No op falls back to one thread, or to the host.
func.func @ordered(%x: tensor<?xf32>) -> tensor<f32> {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : tensor<f32>
  %start = linalg.fill ins(%zero : f32) outs(%empty : tensor<f32>) -> tensor<f32>
  // expected-error @below {{a reduction on a GPU must start from a fill and combine with a commutative op}}
  %0 = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> ()>], iterator_types = ["reduction"]}
      ins(%x : tensor<?xf32>) outs(%start : tensor<f32>) {
  ^bb0(%element: f32, %total: f32):
    %next = arith.subf %element, %total : f32
    linalg.yield %next : f32
  } -> tensor<f32>
  return %0 : tensor<f32>
}

// -----

func.func @host_loop(%x: memref<?xf32>, %at: index) -> f32 {
  // expected-error @below {{the host reads only scalars from a GPU}}
  %0 = memref.load %x[%at] : memref<?xf32>
  return %0 : f32
}

// -----

func.func @unknown_function(%x: tensor<?xf32>, %into: tensor<?xf32>) -> tensor<?xf32> {
  %0 = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
      ins(%x : tensor<?xf32>) outs(%into : tensor<?xf32>) {
  ^bb0(%element: f32, %old: f32):
    // expected-error @below {{has no lowering for 'zeta'}}
    %next = mlarr.math_call "zeta"(%element) : f32
    linalg.yield %next : f32
  } -> tensor<?xf32>
  return %0 : tensor<?xf32>
}
