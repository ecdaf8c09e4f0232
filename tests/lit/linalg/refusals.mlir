// RUN: mlarr-opt %s --mlarr-convert-to-linalg --split-input-file --verify-diagnostics

func.func @composite(%a: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @+1 {{is not a primitive; run mlarr-graph-pipeline first}}
  %0 = mlarr.sigmoid %a : (tensor<4xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}

// -----

func.func @wrapping(%a: tensor<4xf32>, %i: tensor<i64>) -> tensor<f32> {
  // expected-error @+1 {{needs mode 'clip' and i64 indices}}
  %0 = mlarr.gather %a, %i {axis = 0, mode = "wrap"} : (tensor<4xf32>, tensor<i64>) -> tensor<f32>
  return %0 : tensor<f32>
}

// -----

func.func @float_index(%a: tensor<4xf32>, %i: tensor<f32>) -> tensor<4xf32> {
  // expected-error @+1 {{needs mode 'clip' and i64 indices}}
  %0 = mlarr.scatter %a, %i, %i {axis = 0, mode = "clip", accumulate = false} : (tensor<4xf32>, tensor<f32>, tensor<f32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}

// -----

func.func @sparse_literal() -> tensor<4xf32> {
  // expected-error @+1 {{needs a dense literal}}
  %0 = mlarr.constant sparse<[[1]], [2.0]> : tensor<4xf32>
  return %0 : tensor<4xf32>
}

// -----

func.func @dynamic_axis(%a: tensor<?xf32>, %axis: index) {
  // expected-error @+1 {{needs a constant axis in range}}
  %0 = tensor.dim %a, %axis : tensor<?xf32>
  return
}

// -----

// expected-error @+1 {{argument 0 has unsupported type 'tensor<*xf32>'}}
func.func @unranked(%a: tensor<*xf32>) {
  return
}

// -----

func.func @size_result(%n: index) -> index {
  // expected-error @+1 {{must return tensors}}
  return %n : index
}

// -----

// expected-error @+1 {{a function must have one block}}
func.func @branch() {
  cf.br ^next
^next:
  return
}
