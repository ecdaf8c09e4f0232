// What the ODS records say of each op, for code that must not load MLIR.
#pragma once

#include "dialect/rules/Dim.h"
#include "dialect/rules/Promotion.h"

namespace mlarr {

struct TensorType {
  DType dtype;
  Dims shape;

  int64_t rank() const { return shape.size(); }
};
using TensorTypes = std::vector<TensorType>;

enum class ParameterKind {
  Tensor,
  OptionalTensor,
  Tensors,
  Bool,
  Int,
  Float,
  String,
  DType,
  Ints,
  Sizes, ///< Like Ints, but an entry may be unknown until the kernel runs.
};

struct Parameter {
  std::string_view name;
  ParameterKind kind;
};

class OpCall;
struct StorageCall;
struct StorageChoice;

/// The value of every element of an operand, or NaN if that is not known.
using Known = double;

struct OpInfo {
  std::string_view name; ///< Without the dialect's prefix.
  std::string_view ruleName;
  TensorTypes (*rule)(OpCall &);
  Domain domain;
  bool broadcasts;
  bool differentiable;
  std::vector<Parameter> operands;
  std::vector<Parameter> attributes;
  StorageChoice (*storageRule)(const StorageCall &);
  /// Whether an elementwise op gives zero for these operands.
  bool (*givesZero)(Known, Known, Known);
};

/// Every op that has a rule, sorted by name.
std::span<const OpInfo> allOps();
const OpInfo *findOp(std::string_view name);

} // namespace mlarr
