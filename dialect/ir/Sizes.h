// Sizes that are static or dynamic, and their arithmetic.
#pragma once

#include "mlir/IR/ImplicitLocOpBuilder.h"
#include "mlir/IR/OpDefinition.h"

namespace mlarr {

/// An attribute is static. A value is dynamic, even if it is a constant.
using Size = mlir::OpFoldResult;
using Sizes = llvm::SmallVector<Size, 4>;

/// Joins the two halves in which an op holds a list of sizes.
Sizes mixedSizes(llvm::ArrayRef<int64_t> statics, mlir::ValueRange dynamics,
                 mlir::MLIRContext *context);
std::pair<llvm::SmallVector<int64_t>, llvm::SmallVector<mlir::Value>>
splitSizes(llvm::ArrayRef<Size> sizes);

mlir::Value asValue(mlir::ImplicitLocOpBuilder &builder, Size size);
Size addSizes(mlir::ImplicitLocOpBuilder &builder, Size a, Size b);
Size multiplySizes(mlir::ImplicitLocOpBuilder &builder, Size a, Size b);
/// Rounds down; the divisor is positive.
Size divideSize(mlir::ImplicitLocOpBuilder &builder, Size size,
                int64_t divisor);
Size productOf(mlir::ImplicitLocOpBuilder &builder, llvm::ArrayRef<Size> sizes);

/// What `slice` reads and `update` writes.
struct StridedWindow {
  Sizes offsets, sizes;
  llvm::SmallVector<int64_t> strides;
};

template <typename Op>
StridedWindow windowOf(Op op) {
  return {mixedSizes(op.getStaticOffsets(), op.getOffsets(), op.getContext()),
          mixedSizes(op.getStaticSizes(), op.getSizes(), op.getContext()),
          llvm::SmallVector<int64_t>(op.getStrides())};
}

} // namespace mlarr
