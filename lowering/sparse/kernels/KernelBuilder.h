#pragma once

#include "lowering/sparse/kernels/Kernels.h"

namespace mlarr::sparse {

/// Collects the operands of a `mlarr.kernel` while `e` writes its body.
class KernelBuilder {
public:
  KernelBuilder(mlir::ImplicitLocOpBuilder &outer, llvm::StringRef purpose);

  mlir::Type typeOf(DType dtype) const {
    return conversion::storedType(dtype, outer.getContext());
  }

  // These bring a value into the body.
  Val size(Size size);
  Vals sizes(llvm::ArrayRef<Size> list);
  mlir::Value tensor(Expr x);
  /// Flat.
  mlir::Value buffer(Expr x);
  /// A tensor with an axis for each level of `x`. `values` may stand for its
  /// own.
  mlir::Value levels(const Stored &x, mlir::Value values = {});

  /// `outputs` are buffers or dense tensors.
  Exprs finish(mlir::ValueRange outputs, llvm::ArrayRef<DType> dtypes);
  /// `output` is a sparse matrix with the levels of `storage`.
  Stored finish(mlir::Value output, const StorageType &storage, Sizes shape,
                DType dtype);

private:
  mlir::Value pass(mlir::Value outside, mlir::Type inside);
  Exprs create(mlir::ValueRange outputs, mlir::TypeRange types);

  mlir::ImplicitLocOpBuilder &outer;
  llvm::StringRef purpose;
  std::unique_ptr<mlir::Block> body = std::make_unique<mlir::Block>();
  llvm::SmallVector<mlir::Value> inputs;
  mlir::ImplicitLocOpBuilder inner;

public:
  Emitter e;
};

/// The storage with the same levels, each of which is an axis.
StorageType inLevelOrder(StorageType storage);

} // namespace mlarr::sparse
