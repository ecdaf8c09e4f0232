// Walks over graphs that may be too deep for recursion.
#pragma once

#include "dialect/ir/Expr.h"

#include "mlir/IR/ImplicitLocOpBuilder.h"

namespace mlarr {

/// The ops that compute `roots`, each after those that compute its inputs. The
/// search does not go behind values for which `isGiven` holds.
std::vector<mlir::Operation *>
ancestorsOf(mlir::ValueRange roots,
            llvm::function_ref<bool(mlir::Value)> isGiven);

/// `matrix` as `builder` can use it just before `op`, or null if `op` computes
/// more of it than a transpose.
Expr outside(mlir::ImplicitLocOpBuilder &builder, mlir::Operation *op,
             mlir::Value matrix);

/// Emits the values that replace the op's results, or gives nothing to keep the
/// op. It may throw an Error, which becomes a diagnostic.
using Expansion = std::optional<llvm::SmallVector<mlir::Value>>;
using Expander = llvm::function_ref<Expansion(mlir::ImplicitLocOpBuilder &,
                                              mlir::Operation *)>;

/// Offers each op under `root` to `expand` in program order, but regions before
/// their op. The ops of an expansion are offered next.
mlir::LogicalResult expandOps(mlir::Operation *root, Expander expand);

} // namespace mlarr
