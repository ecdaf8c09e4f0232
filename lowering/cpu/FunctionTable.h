#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlarr {

/// The functions that a pass outlines. The layers of a network repeat the same
/// loops.
class FunctionTable {
public:
  explicit FunctionTable(mlir::ModuleOp module) : symbols(module) {}

  /// Adds `function` to the module, named by `prefix` and a number, or erases
  /// it and returns an equal one.
  mlir::func::FuncOp intern(mlir::func::FuncOp function,
                            const std::string &prefix);

private:
  mlir::SymbolTable symbols;
  llvm::DenseMap<llvm::hash_code, llvm::SmallVector<mlir::func::FuncOp>> known;
  int count = 0;
};

} // namespace mlarr
