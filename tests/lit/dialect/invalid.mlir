// RUN: mlarr-opt %s --split-input-file --verify-diagnostics

// Each refusal names the op and the offending values.

func.func @shapes(%a: tensor<3xf32>, %b: tensor<4xf32>) {
  // expected-error @+2 {{add: operands could not be broadcast together, got shapes (3,) and (4,)}}
  // expected-error @+1 {{failed to infer}}
  %0 = mlarr.add %a, %b : (tensor<3xf32>, tensor<4xf32>) -> tensor<3xf32>
  return
}

// -----

func.func @dtypes(%a: tensor<3xf32>, %b: tensor<3xf64>) {
  // expected-error @+2 {{add: dtypes must match, got float32 and float64}}
  // expected-error @+1 {{failed to infer}}
  %0 = mlarr.add %a, %b : (tensor<3xf32>, tensor<3xf64>) -> tensor<3xf32>
  return
}

// -----

func.func @domain(%a: tensor<3xi32>) {
  // expected-error @+2 {{exp: is not defined for dtype int32}}
  // expected-error @+1 {{failed to infer}}
  %0 = mlarr.exp %a : (tensor<3xi32>) -> tensor<3xi32>
  return
}

// -----

func.func @condition(%a: tensor<3xf32>) {
  // expected-error @+2 {{where: the condition must be bool, got float32}}
  // expected-error @+1 {{failed to infer}}
  %0 = mlarr.where %a, %a, %a : (tensor<3xf32>, tensor<3xf32>, tensor<3xf32>) -> tensor<3xf32>
  return
}

// -----

func.func @width(%a: tensor<3xf32>) {
  // expected-error @+2 {{bitcast: needs two numeric dtypes of one width, got float32 and int64}}
  // expected-error @+1 {{failed to infer}}
  %0 = mlarr.bitcast %a {dtype = i64} : (tensor<3xf32>) -> tensor<3xi64>
  return
}

// -----

func.func @element_type(%a: tensor<3xf32>) {
  // expected-error @+2 {{unsupported element type}}
  // expected-error @+1 {{failed to infer}}
  %0 = mlarr.cast %a {dtype = i4} : (tensor<3xf32>) -> tensor<3xf32>
  return
}

// -----

func.func @axis(%a: tensor<3xf32>) {
  // expected-error @+2 {{softmax: axis 1 is out of bounds for shape (3,)}}
  // expected-error @+1 {{failed to infer}}
  %0 = mlarr.softmax %a {axis = 1} : (tensor<3xf32>) -> tensor<3xf32>
  return
}

// -----

func.func @axes(%a: tensor<3x3xf32>) {
  // expected-error @+2 {{sum: axes must be distinct and ascending, got (1, 0)}}
  // expected-error @+1 {{failed to infer}}
  %0 = mlarr.sum %a {axes = array<i64: 1, 0>, keepdims = false} : (tensor<3x3xf32>) -> tensor<3x3xf32>
  return
}

// -----

func.func @empty(%a: tensor<0xf32>) {
  // expected-error @+2 {{argmax: has no value over the empty axis 0 of shape (0,)}}
  // expected-error @+1 {{failed to infer}}
  %0 = mlarr.argmax %a {axis = 0} : (tensor<0xf32>) -> tensor<i64>
  return
}

// -----

func.func @vectors(%a: tensor<3xf32>) {
  // expected-error @+2 {{matmul: operands need two axes or more, got (3,) and (3,)}}
  // expected-error @+1 {{failed to infer}}
  %0 = mlarr.matmul %a, %a : (tensor<3xf32>, tensor<3xf32>) -> tensor<3xf32>
  return
}

// -----

func.func @inner(%a: tensor<4x3xf32>, %b: tensor<5x2xf32>) {
  // expected-error @+2 {{matmul: inner dimensions must match, got (4, 3) and (5, 2)}}
  // expected-error @+1 {{failed to infer}}
  %0 = mlarr.matmul %a, %b : (tensor<4x3xf32>, tensor<5x2xf32>) -> tensor<4x3xf32>
  return
}

// -----

func.func @batches(%a: tensor<2x4x4xf32>, %b: tensor<3x4x4xf32>) {
  // expected-error @+2 {{matmul: batch dimensions must broadcast, got (2, 4, 4) and (3, 4, 4)}}
  // expected-error @+1 {{failed to infer}}
  %0 = mlarr.matmul %a, %b : (tensor<2x4x4xf32>, tensor<3x4x4xf32>) -> tensor<2x4x4xf32>
  return
}

// -----

func.func @weight(%a: tensor<4x3xf32>, %w: tensor<5x2xf32>) {
  // expected-error @+2 {{needs a weight of shape (units, n), got (4, 3) and (5, 2)}}
  // expected-error @+1 {{failed to infer}}
  %0 = mlarr.fully_connected %a, %w : (tensor<4x3xf32>, tensor<5x2xf32>) -> tensor<4x3xf32>
  return
}

// -----

func.func @bias(%a: tensor<4x3xf32>, %b: tensor<3xf32>) {
  // expected-error @+2 {{needs a bias of shape (4,), got (3,)}}
  // expected-error @+1 {{failed to infer}}
  %0 = mlarr.fully_connected %a, %a, %b : (tensor<4x3xf32>, tensor<4x3xf32>, tensor<3xf32>) -> tensor<4x3xf32>
  return
}

// -----

func.func @elements(%a: tensor<6xf32>) {
  // expected-error @+2 {{reshape: cannot reshape an array of shape (6,) into shape (4,)}}
  // expected-error @+1 {{failed to infer}}
  %0 = mlarr.reshape %a [4] : tensor<6xf32> -> tensor<6xf32>
  return
}

// -----

func.func @negative(%a: tensor<6xf32>) {
  // expected-error @+2 {{reshape: sizes must not be negative, got (-1,)}}
  // expected-error @+1 {{failed to infer}}
  %0 = mlarr.reshape %a [-1] : tensor<6xf32> -> tensor<6xf32>
  return
}

// -----

func.func @broadcast(%a: tensor<6xf32>) {
  // expected-error @+2 {{broadcast_to: shape (6,) could not be broadcast to (4,)}}
  // expected-error @+1 {{failed to infer}}
  %0 = mlarr.broadcast_to %a [4] : tensor<6xf32> -> tensor<6xf32>
  return
}

// -----

func.func @permutation(%a: tensor<3x3xf32>) {
  // expected-error @+2 {{transpose: axes (1, 1) are not a permutation}}
  // expected-error @+1 {{failed to infer}}
  %0 = mlarr.transpose %a {axes = array<i64: 1, 1>} : (tensor<3x3xf32>) -> tensor<3x3xf32>
  return
}

// -----

func.func @joined(%a: tensor<2x3xf32>, %b: tensor<2x4xf32>) {
  // expected-error @+2 {{concatenate: shapes must match except on axis 0, got (2, 3) and (2, 4)}}
  // expected-error @+1 {{failed to infer}}
  %0 = mlarr.concatenate %a, %b {axis = 0} : (tensor<2x3xf32>, tensor<2x4xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @window_rank(%a: tensor<3x3xf32>) {
  // expected-error @+2 {{slice: needs an offset, a size and a stride for each axis of shape (3, 3)}}
  // expected-error @+1 {{failed to infer}}
  %0 = mlarr.slice %a [0] [3] [1] : tensor<3x3xf32> -> tensor<3x3xf32>
  return
}

// -----

func.func @stride(%a: tensor<3xf32>) {
  // expected-error @+2 {{slice: strides must not be zero, got (0,)}}
  // expected-error @+1 {{failed to infer}}
  %0 = mlarr.slice %a [0] [3] [0] : tensor<3xf32> -> tensor<3xf32>
  return
}

// -----

func.func @window(%a: tensor<3xf32>) {
  // expected-error @+2 {{slice: index 3 is out of bounds for axis 0 with size 3}}
  // expected-error @+1 {{failed to infer}}
  %0 = mlarr.slice %a [1] [3] [1] : tensor<3xf32> -> tensor<3xf32>
  return
}

// -----

func.func @mode(%a: tensor<3xf32>) {
  // expected-error @+2 {{gather: mode must be 'clip', 'wrap' or 'raise', got 'skip'}}
  // expected-error @+1 {{failed to infer}}
  %0 = mlarr.gather %a, %a {axis = 0, mode = "skip"} : (tensor<3xf32>, tensor<3xf32>) -> tensor<3xf32>
  return
}

// -----

func.func @indices(%a: tensor<3xf32>) {
  // expected-error @+2 {{gather: too many indices for shape (3,)}}
  // expected-error @+1 {{failed to infer}}
  %0 = mlarr.gather %a, %a, %a {axis = 0, mode = "clip"}
      : (tensor<3xf32>, tensor<3xf32>, tensor<3xf32>) -> tensor<3xf32>
  return
}

// -----

func.func @nothing_to_read(%a: tensor<0xf32>, %i: tensor<1xi64>) {
  // expected-error @+2 {{gather: cannot index axis 0 of shape (0,), which is empty}}
  // expected-error @+1 {{failed to infer}}
  %0 = mlarr.gather %a, %i {axis = 0, mode = "clip"} : (tensor<0xf32>, tensor<1xi64>) -> tensor<0xf32>
  return
}

// -----

func.func @picked(%a: tensor<2x3xf32>, %i: tensor<3xi64>) {
  // expected-error @+2 {{the index must have shape (2,), got (3,)}}
  // expected-error @+1 {{failed to infer}}
  %0 = mlarr.pick %a, %i {axis = 1, mode = "clip"} : (tensor<2x3xf32>, tensor<3xi64>) -> tensor<2x3xf32>
  return
}

// -----

func.func @key(%a: tensor<2xi64>) {
  // expected-error @+2 {{random_bits: the key must be two uint64, got shape (2,) of int64}}
  // expected-error @+1 {{failed to infer}}
  %0 = mlarr.random_bits %a [2] {dtype = ui32} : tensor<2xi64> -> tensor<2xui32>
  return
}

// -----

func.func @bits(%a: tensor<2xui64>) {
  // expected-error @+2 {{random_bits: dtype must be uint32 or uint64, got float32}}
  // expected-error @+1 {{failed to infer}}
  %0 = mlarr.random_bits %a [2] {dtype = f32} : tensor<2xui64> -> tensor<2xf32>
  return
}

// -----

func.func @uniform(%a: tensor<2xui64>) {
  // expected-error @+2 {{random_uniform: dtype must be a float type, got uint64}}
  // expected-error @+1 {{failed to infer}}
  %0 = mlarr.random_uniform %a [2] {dtype = ui64} : tensor<2xui64> -> tensor<2xui64>
  return
}

// -----

func.func @declared(%a: tensor<3xf32>) {
  // expected-error @+2 {{incompatible with return type}}
  // expected-error @+1 {{failed to infer}}
  %0 = mlarr.exp %a : (tensor<3xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @cotangent(%x: tensor<3xf32>, %g: tensor<4xf32>) {
  // expected-error @+1 {{needs a cotangent of each output's type}}
  %d = mlarr.gradient of (%x) with (%g) for (%x)
      : (tensor<3xf32>), (tensor<4xf32>), (tensor<3xf32>) -> (tensor<3xf32>)
  return
}

// -----

func.func @result(%x: tensor<3xf32>) {
  // expected-error @+1 {{needs a result of each variable's type}}
  %d = mlarr.gradient of (%x) with (%x) for (%x) : (tensor<3xf32>), (tensor<3xf32>), (tensor<3xf32>) -> (tensor<?xf32>)
  return
}

// -----

func.func @variable(%x: tensor<3xf32>) {
  %y = mlarr.exp %x : (tensor<3xf32>) -> tensor<3xf32>
  // expected-error @+1 {{variable 1 must be a block argument or a result of watch}}
  %a, %b = mlarr.gradient of (%y) with (%x) for (%x, %y)
      : (tensor<3xf32>), (tensor<3xf32>), (tensor<3xf32>, tensor<3xf32>) -> (tensor<3xf32>, tensor<3xf32>)
  return
}

// -----

func.func @placeholders(%ok: tensor<i1>, %n: tensor<i64>) {
  // expected-error @+1 {{needs a placeholder for each of its 2 values, got 1}}
  mlarr.check %ok, %n, %n {kind = 1 : i32, message = "{} differs"} : tensor<i1>, tensor<i64>, tensor<i64>
  return
}

// -----

func.func @kind() {
  // expected-error @+1 {{has the unknown error kind 99}}
  mlarr.raise () {kind = 99 : i32, message = "failed"}
  return
}
