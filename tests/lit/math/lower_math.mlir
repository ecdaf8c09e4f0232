// RUN: mlarr-opt %s --mlarr-lower-math=target=x86-64-v2 | FileCheck %s --check-prefixes=CHECK,V2
// RUN: mlarr-opt %s --mlarr-lower-math=target=x86-64-v3 | FileCheck %s --check-prefixes=CHECK,V3
// RUN: mlarr-opt %s --mlarr-lower-math=target=x86-64-v4 | FileCheck %s --check-prefixes=CHECK,V4

// SLEEF is called at the target's width, whatever the length of the vector.
// CHECK-LABEL: func @odd_length
// V2-COUNT-3: call @Sleef_atand2_u10sse4({{.*}}) : (vector<2xf64>)
// V3-COUNT-2: call @Sleef_atand4_u10avx2({{.*}}) : (vector<4xf64>)
// V4: call @Sleef_atand8_u10avx512f({{.*}}) : (vector<8xf64>)
// CHECK-NOT: call
func.func @odd_length(%x: vector<5xf64>) -> vector<5xf64> {
  %y = math.atan %x : vector<5xf64>
  return %y : vector<5xf64>
}

// A scalar takes the vector routine, in a version whose lanes are independent.
// CHECK-LABEL: func @scalar
// V2: call @Sleef_cinz_sinf4_u10sse4
// V3: call @Sleef_finz_sinf8_u10avx2
// V4: call @Sleef_finz_sinf16_u10avx512f
func.func @scalar(%x: f32) -> f32 {
  %y = math.sin %x : f32
  return %y : f32
}

// The functions of activations and losses are inline, without branches.
// CHECK-LABEL: func @activations
// CHECK-NOT: {{call|scf.if|math.exp|math.log|math.tanh|math.erf}}
func.func @activations(%x: vector<16xf32>) -> vector<16xf32> {
  %0 = math.exp %x : vector<16xf32>
  %1 = math.log %0 : vector<16xf32>
  %2 = math.tanh %1 : vector<16xf32>
  %3 = math.erf %2 : vector<16xf32>
  return %3 : vector<16xf32>
}

// Ops with exact instructions stay. Without FMA, LLVM would call libm for fma.
// CHECK-LABEL: func @instructions
// CHECK-NEXT: math.sqrt
// CHECK-NEXT: math.floor
// V2-NEXT: arith.mulf
// V2-NEXT: arith.addf
// V3-NEXT: math.fma
// V4-NEXT: math.fma
func.func @instructions(%x: f32) -> f32 {
  %0 = math.sqrt %x : f32
  %1 = math.floor %0 : f32
  %2 = math.fma %0, %1, %x : f32
  return %2 : f32
}

// Only vectors with a huge quotient pay for the extra reductions.
// CHECK-LABEL: func @remainder
// CHECK: scf.if
// CHECK-COUNT-2: call @Sleef_fmod
// CHECK: else
// CHECK: call @Sleef_fmod
func.func @remainder(%x: vector<4xf32>, %y: vector<4xf32>) -> vector<4xf32> {
  %z = arith.remf %x, %y : vector<4xf32>
  return %z : vector<4xf32>
}

// The gamma functions cancel for negative arguments, so f32 goes through f64.
// CHECK-LABEL: func @gamma
// CHECK: arith.extf
// CHECK: call @Sleef_lgammad
// CHECK: arith.truncf
func.func @gamma(%x: vector<4xf32>) -> vector<4xf32> {
  %y = mlarr.math_call "lgamma"(%x) : vector<4xf32>
  return %y : vector<4xf32>
}
