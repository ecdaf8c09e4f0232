// The state of one function's lowering to components.
#pragma once

#include "lowering/sparse/ops/Stored.h"

namespace mlarr::sparse {

class Lowering {
public:
  Lowering(mlir::ImplicitLocOpBuilder &builder, mlir::func::FuncOp function);

  Stored operator[](mlir::Value original) const;
  void define(mlir::Value original, Stored x);
  /// Defines a sparse result, and replaces the uses of a dense one.
  void lower(mlir::Operation *op);

  mlir::ImplicitLocOpBuilder &builder;

private:
  friend class Sampler;

  Stored resultOf(mlir::Operation *op, const StorageType &storage);
  Stored gathered(GatherOp op, const StorageType &storage);
  // Elementwise.cpp
  Stored elementwise(mlir::Operation *op, const StorageType &storage);
  Stored sampled(mlir::Value tensor, const Stored &pattern);
  void findSampledOps(mlir::func::FuncOp function);

  /// Sparse tensors, and dense ones that were converted from them.
  llvm::DenseMap<mlir::Value, Stored> components;
  /// Dense ops whose results are read only at the entries of sparse tensors.
  llvm::DenseSet<mlir::Operation *> sampledOps;
};

} // namespace mlarr::sparse
