// Splits a module in the LLVM dialect into units that compile on their own.
#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"

#include <string>
#include <vector>

namespace mlarr {

struct Unit {
  /// One function, and declarations of those that it calls.
  mlir::OwningOpRef<mlir::ModuleOp> module;
  /// The function's name, if that follows from its code alone. Within a
  /// context, units with the same name compile to the same object.
  std::string sharedName;
};

/// Takes the private functions that use no global out of `module`, and leaves
/// declarations for those that the rest of it uses.
std::vector<Unit> takeUnits(mlir::ModuleOp module);

} // namespace mlarr
