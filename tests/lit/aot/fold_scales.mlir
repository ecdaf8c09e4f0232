// RUN: mlarr-opt %s --mlarr-fold-scales | FileCheck %s

// The layer takes over a shift and a factor, and gains a bias.
// CHECK-LABEL: func @dense
// CHECK: %[[Y:.*]] = mlarr.fully_connected %arg0, %{{[0-9]+}}, %{{[0-9]+}} :
// CHECK-NEXT: return %[[Y]]
func.func @dense(%x: tensor<?x3xf32>, %w: tensor<4x3xf32> {mlarr.constant},
                 %c: tensor<4xf32> {mlarr.constant}) -> tensor<?x4xf32> {
  %y = mlarr.fully_connected %x, %w : (tensor<?x3xf32>, tensor<4x3xf32>) -> tensor<?x4xf32>
  %d = mlarr.subtract %y, %c : (tensor<?x4xf32>, tensor<4xf32>) -> tensor<?x4xf32>
  %r = mlarr.sqrt %c : (tensor<4xf32>) -> tensor<4xf32>
  %z = mlarr.divide %d, %r : (tensor<?x4xf32>, tensor<4xf32>) -> tensor<?x4xf32>
  return %z : tensor<?x4xf32>
}

// Scaling a weight that can change would cost more in each call than it saves.
// CHECK-LABEL: func @variable_weight
// CHECK-NEXT: mlarr.fully_connected %arg0, %arg1 :
// CHECK-NEXT: mlarr.multiply
func.func @variable_weight(%x: tensor<?x3xf32>, %w: tensor<4x3xf32>,
                           %c: tensor<4xf32> {mlarr.constant}) -> tensor<?x4xf32> {
  %y = mlarr.fully_connected %x, %w : (tensor<?x3xf32>, tensor<4x3xf32>) -> tensor<?x4xf32>
  %z = mlarr.multiply %y, %c : (tensor<?x4xf32>, tensor<4xf32>) -> tensor<?x4xf32>
  return %z : tensor<?x4xf32>
}

// Scaled weights of 16 bits would be rounded again, and might overflow.
// CHECK-LABEL: func @narrow
// CHECK-NEXT: mlarr.fully_connected %arg0, %arg1 :
// CHECK-NEXT: mlarr.multiply
func.func @narrow(%x: tensor<?x3xf16>, %w: tensor<4x3xf16> {mlarr.constant},
                  %c: tensor<4xf16> {mlarr.constant}) -> tensor<?x4xf16> {
  %y = mlarr.fully_connected %x, %w : (tensor<?x3xf16>, tensor<4x3xf16>) -> tensor<?x4xf16>
  %z = mlarr.multiply %y, %c : (tensor<?x4xf16>, tensor<4xf16>) -> tensor<?x4xf16>
  return %z : tensor<?x4xf16>
}

// A quantized weight stays integers.
// CHECK-LABEL: func @quantized
// CHECK-NEXT: %[[W:.*]] = mlarr.cast %arg1
// CHECK-NEXT: mlarr.fully_connected %arg0, %[[W]] :
// CHECK-NEXT: mlarr.multiply
func.func @quantized(%x: tensor<?x3xf32>, %q: tensor<4x3xi8> {mlarr.constant},
                     %c: tensor<4xf32> {mlarr.constant}) -> tensor<?x4xf32> {
  %w = mlarr.cast %q {dtype = f32} : (tensor<4x3xi8>) -> tensor<4x3xf32>
  %y = mlarr.fully_connected %x, %w : (tensor<?x3xf32>, tensor<4x3xf32>) -> tensor<?x4xf32>
  %z = mlarr.multiply %y, %c : (tensor<?x4xf32>, tensor<4xf32>) -> tensor<?x4xf32>
  return %z : tensor<?x4xf32>
}
