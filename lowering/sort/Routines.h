// Sorting and selection, as routines on rows of signed integer keys. The build
// compiles them, and a kernel only declares those that it calls.
#pragma once

#include "lowering/support/Emitter.h"

#include "mlir/IR/BuiltinOps.h"

namespace mlarr::sorting {

/// Each takes two flat buffers, the number of rows and their length, and then
/// further indices. The first buffer holds keys or elements of 32 or 64 bits.
///
/// Sorts integers or floats, and makes their keys itself. It also takes the
/// bits that a negative element has inverted, the number of NaNs of either
/// sign, which is subtracted to bring all to the top, and the bits that are
/// inverted last.
inline constexpr llvm::StringLiteral kSortElements = "elements";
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
