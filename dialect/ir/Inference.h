// Runs the MLIR-free shape rules on MLIR types and values.
#pragma once

#include "dialect/rules/DType.h"

#include "mlir/Interfaces/InferTypeOpInterface.h"

namespace mlarr {

struct StorageChoice;
struct StorageType;

std::optional<DType> dtypeOf(mlir::Type elementType);
mlir::Type elementTypeOf(DType dtype, mlir::MLIRContext *context);

/// Results may be more or less static than the rule can tell.
bool areCompatibleResults(mlir::TypeRange inferred, mlir::TypeRange actual);

mlir::LogicalResult inferByRule(llvm::StringRef opName,
                                mlir::MLIRContext *context,
                                std::optional<mlir::Location> location,
                                mlir::ValueRange operands,
                                mlir::DictionaryAttr attributes,
                                llvm::SmallVectorImpl<mlir::Type> &results);

/// Emits the results' dynamic sizes as arithmetic on the operands' sizes.
mlir::LogicalResult reifyByRule(mlir::Operation *op, mlir::OpBuilder &builder,
                                mlir::ReifiedRankedShapedTypeDims &shapes);

/// Runs the op's storage rule. Throws an Error if the op is malformed.
StorageChoice chooseStorageByRule(mlir::Operation *op,
                                  std::vector<StorageType> storages,
                                  std::vector<double> values);

} // namespace mlarr
