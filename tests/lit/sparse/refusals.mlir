// RUN: mlarr-opt %s --split-input-file --verify-diagnostics --mlarr-storage-pipeline

// Loops over unsorted coordinates would silently miss entries.
#unsorted = #sparse_tensor.encoding<{ map = (i) -> (i : compressed(nonordered)) }>
// expected-error @+1 {{a level may be nonunique or soa, got 'nonordered'}}
func.func @unsorted(%x: tensor<?xf32, #unsorted>) -> tensor<?xf32, #unsorted> {
  return %x : tensor<?xf32, #unsorted>
}

// -----

// Blocks tile the whole tensor.
func.func @ragged(%x: tensor<5xf32>) -> tensor<5xf32> {
  // expected-error @+2 {{blocks of 2 do not divide axis 0 of shape (5,)}}
  // expected-error @+1 {{failed to infer returned types}}
  %y = mlarr.convert %x {storage = "#sparse_tensor.encoding<{ map = (i) -> (i floordiv 2 : compressed, i mod 2 : dense) }>"}
      : (tensor<5xf32>) -> tensor<5xf32>
  return %y : tensor<5xf32>
}

// -----

// A coordinate is never truncated.
func.func @narrow(%x: tensor<4294967296xf32>) -> tensor<4294967296xf32> {
  // expected-error @+2 {{too long for coordinates of 32 bits}}
  // expected-error @+1 {{failed to infer returned types}}
  %y = mlarr.convert %x {storage = "#sparse_tensor.encoding<{ map = (i) -> (i : compressed), crdWidth = 32 }>"}
      : (tensor<4294967296xf32>) -> tensor<4294967296xf32>
  return %y : tensor<4294967296xf32>
}
