#pragma once

#include "lowering/support/Emitter.h"

namespace mlarr::sparse {

/// The dense row in which `sparse_tensor.expand` gathers entries that arrive in
/// any order. Each task has one, which is clean between rows.
class RowWorkspace {
public:
  /// Without a type of `element`, it only counts.
  RowWorkspace(Emitter &e, Val columns, mlir::Type coordinate,
               mlir::Type element);

  /// What stands for the results of `expand`.
  llvm::SmallVector<mlir::Value> expansion();
  /// Gives each entry's rank by column, its column and its value.
  void drain(Val count, llvm::function_ref<void(Val, Val, Val)> write);
  void reset(Val count);
  /// If it only counts, erases the reads and writes of values.
  void dropUnusedSums(mlir::Block &block);

private:
  mlir::Value allocate(mlir::Type element, Val length, bool isClean);
  void drainFew(Val count, llvm::function_ref<void(Val, Val)> write);
  void drainMany(Val count, llvm::function_ref<void(Val, Val)> write);

  Emitter &e;
  Val words;
  bool onlyCounts;
  mlir::Value sums, filled, added, keys, bitmap;
};

} // namespace mlarr::sparse
