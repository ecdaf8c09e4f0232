// RUN: mlarr-opt %s --pass-pipeline='builtin.module(func.func(canonicalize))' | FileCheck %s

// A nested pipeline runs only if mlarr-opt sees the traits of upstream's ops.
// CHECK-LABEL: func @folds
// CHECK-NEXT: arith.constant 4 : i32
func.func @folds() -> i32 {
  %two = arith.constant 2 : i32
  %sum = arith.addi %two, %two : i32
  return %sum : i32
}
