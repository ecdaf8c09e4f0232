// RUN: mlarr-opt %s --split-input-file --mlarr-lower-math --verify-diagnostics
// RUN: not mlarr-opt %s --split-input-file --mlarr-lower-math=target=z80 2>&1 | FileCheck %s

// What would end in a missing library routine is refused here.
// CHECK: unknown target 'z80'

func.func @narrow_arithmetic(%x: bf16) -> bf16 {
  // expected-error @below {{computes in a 16-bit float type; widen to f32}}
  %y = arith.addf %x, %x : bf16
  return %y : bf16
}

// -----

func.func @matrix(%x: vector<2x4xf32>) -> vector<2x4xf32> {
  // expected-error @below {{needs scalars or 1-D vectors of f32 or f64}}
  %y = math.exp %x : vector<2x4xf32>
  return %y : vector<2x4xf32>
}

// -----

func.func @unknown_function(%x: f32) -> f32 {
  // expected-error @below {{has no lowering for 'hypot' with 1 operands}}
  %y = mlarr.math_call "hypot"(%x) : f32
  return %y : f32
}
