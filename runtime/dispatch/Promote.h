// Chooses the dtype that each operand of a call is converted to.
#pragma once

#include "dialect/rules/OpTable.h"
#include "runtime/dispatch/Tensor.h"

#include <optional>

namespace mlarr {

/// A Python number.
struct Scalar {
  ScalarKind kind;
  /// Wide enough for both int64 and uint64. Unused for a float.
  __int128 integer;
  double real;
};

/// An array of `dtype`, or a scalar that adapts to the arrays beside it.
struct OperandType {
  DType dtype = DType::Bool;
  std::optional<Scalar> scalar = std::nullopt;
};

/// The dtype that integers become where a float is needed.
DType &defaultFloat();

/// Fills `computed`. Operands meet in one dtype, except those that ODS names
/// `index`, `indices` or `key` (kept), `condition` (bool) and `values` (the
/// first operand's dtype).
void promoteOperands(const OpInfo &op, std::span<const OperandType> operands,
                     std::span<DType> computed);

/// The scalar as an element of `dtype`, in the low bytes. Converts as
/// `mlarr.cast` does.
uint64_t scalarBits(const Scalar &scalar, DType dtype);

} // namespace mlarr
