// RUN: mlarr-opt %s --mlarr-lower-math=target=x86-64-v2 | FileCheck %s --implicit-check-not=f16
// RUN: mlarr-opt %s --mlarr-lower-math=target=x86-64-v3 | FileCheck %s --check-prefixes=CHECK,F16C

// LLVM never sees a narrow float that it would call compiler-rt for.
// CHECK: memref.global "private" constant @table : memref<2xi16> = dense<[16256, -16384]>
memref.global "private" constant @table : memref<2xbf16> = dense<[1.0, -2.0]>

// CHECK-LABEL: func @moves(%{{.*}}: memref<?xi16>
// CHECK: arith.constant 15360 : i16
// CHECK: arith.constant dense<15360> : vector<4xi16>
// CHECK: arith.select {{.*}} : vector<4xi16>
func.func @moves(%buffer: memref<?xf16>, %i: index, %keep: i1) {
  %one = arith.constant 1.0 : f16
  %ones = arith.constant dense<1.0> : vector<4xf16>
  %old = vector.load %buffer[%i] : memref<?xf16>, vector<4xf16>
  %new = arith.select %keep, %old, %ones : vector<4xf16>
  vector.store %new, %buffer[%i] : memref<?xf16>, vector<4xf16>
  memref.store %one, %buffer[%i] : memref<?xf16>
  return
}

// F16C converts f32 only; f64 is first rounded to odd.
// CHECK-LABEL: func @from_double
// CHECK: arith.truncf {{.*}} : f64 to f32
// CHECK: arith.ori
// F16C: arith.truncf {{.*}} : f32 to f16
// CHECK: return {{.*}} : i16
func.func @from_double(%x: f64) -> f16 {
  %y = arith.truncf %x : f64 to f16
  return %y : f16
}
