// The two ways to multiply tiles that are in shared memory.
#pragma once

#include "lowering/gpu/products/Staging.h"

#include <memory>

namespace mlarr::device {

/// Shares a tile's sums among the threads of a block. All `Val`s but the sums
/// are `i32`.
class Cores {
public:
  virtual ~Cores() = default;

  /// Adds the product of the tiles at two addresses to a thread's sums. From
  /// `depth` on, the tiles hold zeros.
  virtual Vals multiply(Val thread, Val left, Val right, Val depth,
                        Vals sums) const = 0;
  /// Calls `visit` with a row, a column, and the thread's sums from there on.
  virtual void forEachRun(
      Val thread, llvm::ArrayRef<Val> sums,
      llvm::function_ref<void(Val, Val, llvm::ArrayRef<Val>)> visit) const = 0;

  mlir::Type element;
  TileLayout a, b;
  int64_t threads;
  /// After each row of sums, so that storing the runs meets no bank twice.
  int64_t padding;
};

/// Both take layouts without a twist, and give them the one that they need.
std::unique_ptr<Cores> scalarCores(mlir::Type element, TileLayout a,
                                   TileLayout b);
std::unique_ptr<Cores> tensorCores(mlir::Type element, TileLayout a,
                                   TileLayout b);

} // namespace mlarr::device
