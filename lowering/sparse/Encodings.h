// Storage types as the encodings of tensors.
#pragma once

#include "dialect/ir/Dialect.h"
#include "dialect/rules/StorageRules.h"

namespace mlarr::sparse {

/// Holds the text of an argument's or a result's encoding while it is hidden.
inline constexpr llvm::StringLiteral kStorageAttr = "mlarr.storage";

bool isEncoded(mlir::Type type);
/// Throws an Error for an encoding that is not supported.
StorageType storageOf(mlir::Type type);
mlir::Type withStorage(mlir::Type tensor, const StorageType &storage);

/// The storage types and known values of the op's tensor operands.
std::vector<StorageType> operandStorages(mlir::Operation *op);
std::vector<Known> operandValues(mlir::Operation *op);

/// Null unless it is an op of the dialect with a rule.
const OpInfo *infoOf(mlir::Operation *op);
bool namesStorage(mlir::Operation *op);
/// Whether the sparse pipelines have anything to do.
bool usesStorage(mlir::Operation *root);

} // namespace mlarr::sparse
