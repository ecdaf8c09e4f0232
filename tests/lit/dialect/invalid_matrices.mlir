// RUN: mlarr-opt %s --split-input-file --verify-diagnostics

func.func @vector(%a: tensor<3xf32>) {
  // expected-error @below {{qr: needs two axes or more, got shape (3,)}}
  // expected-error @below {{failed to infer}}
  %0:2 = mlarr.qr %a : (tensor<3xf32>) -> (tensor<3xf32>, tensor<3xf32>)
  return
}

// -----

func.func @not_square(%a: tensor<2x3xf32>) {
  // expected-error @below {{cholesky: needs square matrices, got shape (2, 3)}}
  // expected-error @below {{failed to infer}}
  %0:2 = mlarr.cholesky %a : (tensor<2x3xf32>) -> (tensor<2x3xf32>, tensor<i64>)
  return
}

// -----

func.func @narrow_float(%a: tensor<2x2xf16>) {
  // expected-error @below {{det: is not defined for dtype float16}}
  // expected-error @below {{failed to infer}}
  %0:3 = mlarr.det %a : (tensor<2x2xf16>) -> (tensor<f16>, tensor<f16>, tensor<f16>)
  return
}

// -----

func.func @batches_do_not_broadcast(%a: tensor<4x2x2xf32>, %b: tensor<1x2x3xf32>) {
  // expected-error @below {{do not match right-hand sides of shape (1, 2, 3)}}
  // expected-error @below {{failed to infer}}
  %0:2 = mlarr.solve %a, %b {part = "all"} : (tensor<4x2x2xf32>, tensor<1x2x3xf32>)
      -> (tensor<4x2x3xf32>, tensor<i64>)
  return
}

// -----

func.func @unknown_part(%a: tensor<2x2xf32>) {
  // expected-error @below {{part must be all, lower or upper, got middle}}
  // expected-error @below {{failed to infer}}
  %0:2 = mlarr.solve %a, %a {part = "middle"} : (tensor<2x2xf32>, tensor<2x2xf32>)
      -> (tensor<2x2xf32>, tensor<i64>)
  return
}

// -----

func.func @cutoff_shape(%a: tensor<2x2xf32>, %cutoff: tensor<2xf32>) {
  // expected-error @below {{needs cutoffs of that shape, got (2,)}}
  // expected-error @below {{failed to infer}}
  %0:3 = mlarr.pinv %a, %cutoff : (tensor<2x2xf32>, tensor<2xf32>)
      -> (tensor<2x2xf32>, tensor<i64>, tensor<i64>)
  return
}

// -----

func.func @missing_offset(%buffer: memref<?xf32>) {
  // expected-error @below {{needs one offset for each buffer}}
  %0 = mlarr.lapack_call "spotrf"(%buffer) at [] : memref<?xf32>
  return
}
