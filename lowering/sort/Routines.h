// Sorting and selection, as routines on rows of signed integer keys. The build
// compiles them, and a kernel only declares those that it calls.
#pragma once

#include "lowering/support/Emitter.h"

#include "mlir/IR/BuiltinOps.h"

namespace mlarr::sorting {

/// Each takes two flat buffers, the number of rows and their length, and then
/// further indices. The first buffer holds keys of 32 or 64 bits.
///
/// Writes the keys in ascending order.
inline constexpr llvm::StringLiteral kSortKeys = "keys";
/// Takes the result of `kSortKeys` and the least and greatest of some keys that
/// count as equal, and gives those the order that they had before.
inline constexpr llvm::StringLiteral kRestoreTies = "ties";
/// Writes the positions of the keys in stable order. Also takes 8-bit keys.
inline constexpr llvm::StringLiteral kSortPositions = "positions";
/// Takes a count, and writes only the first so many of those positions.
inline constexpr llvm::StringLiteral kFirstPositions = "first";

/// Calls the version of `name` for the elements of the first argument.
Vals callRoutine(Emitter &e, llvm::StringRef name,
                 llvm::ArrayRef<Val> arguments, mlir::TypeRange results = {});

/// Adds every `mlarr.sort.*` function to `module`.
void defineRoutines(mlir::ModuleOp module);

} // namespace mlarr::sorting
