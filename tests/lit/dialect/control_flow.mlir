// RUN: mlarr-opt %s --split-input-file --verify-diagnostics | mlarr-opt --split-input-file | FileCheck %s

// Loops and branches read back as they are printed.
// CHECK-LABEL: @round_trip
// CHECK: mlarr.loop %arg0 states(%arg1) inputs(%arg2) sizes(%arg0) attributes {reverse} {
// CHECK: mlarr.cond %{{.*}} {
// CHECK: } else {
func.func @round_trip(%n: index, %b: tensor<i1>, %x: tensor<?x?xf32>) {
  %0:4 = mlarr.loop %n states(%b) inputs(%x) sizes(%n) attributes {reverse} {
  ^bb0(%state: tensor<i1>, %row: tensor<?xf32>):
    mlarr.cond %state { mlarr.yield } else { mlarr.yield } : (tensor<i1>) -> ()
    mlarr.yield %state, %row : tensor<i1>, tensor<?xf32>
  } : (index, tensor<i1>, tensor<?x?xf32>, index) -> (tensor<i64>, tensor<i1>, tensor<?xi1>, tensor<?x?xf32>)
  return
}

// -----

func.func @no_history(%n: index, %s: tensor<f32>) {
  // expected-error @+1 {{needs a final value and a history for each state}}
  %0:2 = mlarr.loop %n states(%s) inputs() sizes() {
  ^bb0(%state: tensor<f32>):
    mlarr.yield %state : tensor<f32>
  } : (index, tensor<f32>) -> (tensor<i64>, tensor<f32>)
  return
}

// -----

func.func @no_rows(%n: index, %x: tensor<f32>) {
  // expected-error @+1 {{needs inputs and stacks that have an axis}}
  %0 = mlarr.loop %n states() inputs(%x) sizes() { mlarr.yield } : (index, tensor<f32>) -> tensor<i64>
  return
}

// -----

func.func @no_argument(%n: index, %x: tensor<?xf32>) {
  // expected-error @+1 {{needs a body that takes ('tensor<f32>')}}
  %0 = mlarr.loop %n states() inputs(%x) sizes() { mlarr.yield } : (index, tensor<?xf32>) -> tensor<i64>
  return
}

// -----

func.func @no_size(%n: index, %x: tensor<?xf32>) {
  // expected-error @+1 {{needs 1 sizes, got 0}}
  %0:2 = mlarr.loop %n states() inputs() sizes() {
    mlarr.yield %x : tensor<?xf32>
  } : (index) -> (tensor<i64>, tensor<?x?xf32>)
  return
}

// -----

func.func @no_flag(%n: index) {
  // expected-error @+1 {{is conditional, so it needs a first state of 'tensor<i1>'}}
  %0 = mlarr.loop %n states() inputs() sizes() attributes {conditional} { mlarr.yield } : (index) -> tensor<i64>
  return
}

// -----

func.func @unequal_branches(%b: tensor<i1>) {
  // expected-error @+1 {{needs a region that yields ('tensor<i1>')}}
  %0 = mlarr.cond %b { mlarr.yield %b : tensor<i1> } else { mlarr.yield } : (tensor<i1>) -> tensor<i1>
  return
}
