// What ops do with sparse operands. ODS records name the rules; eager calls,
// the tracer and `mlarr-infer-storage` all run them through `chooseStorage`.
#pragma once

#include "dialect/rules/OpCall.h"
#include "dialect/rules/StorageType.h"

#include <limits>

namespace mlarr {

inline constexpr Known kUnknown = std::numeric_limits<Known>::quiet_NaN();

struct StorageCall {
  OpCall &call;
  /// Of the first result.
  Dims shape;
  std::vector<StorageType> storages;
  std::vector<Known> values;
};

struct StorageChoice {
  /// What each operand must be converted to first.
  std::vector<StorageType> operands;
  /// Of every result.
  StorageType result = {};
  /// The operand whose index arrays are also the result's.
  std::optional<int> pattern = {};
  /// The op has no sparse form, and users should hear of it.
  bool fallsBack = false;
};

/// Throws an Error if the op's shape rule does.
StorageChoice chooseStorage(OpCall &call, std::vector<StorageType> storages,
                            std::vector<Known> values);

/// Whether an elementwise op is zero wherever its operand `position` is,
/// whatever else its sparse operands hold.
bool absorbs(const OpInfo &op, std::span<const StorageType> storages,
             std::span<const Known> values, size_t position);

namespace storage_rules {

using Rule = StorageChoice(const StorageCall &);

Rule fallBack, elementwise, total, matmul, fullyConnected, reshape, transpose,
    slice, concatenate, gather, convert, sample, build, component;

} // namespace storage_rules
} // namespace mlarr
