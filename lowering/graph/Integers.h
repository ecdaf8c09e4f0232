// A quantized layer is an `f32` product of casts from narrow integers. So every
// back end can run it, and one with integer kernels skips the casts.
#pragma once

#include "dialect/ir/Expr.h"

namespace mlarr {

/// An input is 16 bits wide once its zero point has been subtracted.
inline constexpr DType kIntegerInputs[] = {DType::Int8, DType::UInt8,
                                           DType::Int16};
inline constexpr DType kIntegerWeights[] = {DType::Int8};

/// Whether `tensor` is a dense `f32` cast from one of `dtypes`, or holds only
/// elements of such a cast in another arrangement.
bool isCastFrom(mlir::Value tensor, llvm::ArrayRef<DType> dtypes);

} // namespace mlarr
