// One use of an op, as its shape rule sees it.
#pragma once

#include "dialect/rules/Error.h"
#include "dialect/rules/OpTable.h"
#include "dialect/rules/Rank.h"

#include <variant>

namespace mlarr {

using Ints = std::vector<int64_t>;
using AttributeValue =
    std::variant<bool, int64_t, double, std::string, DType, Ints, Dims>;

/// Something that a rule needs of sizes that are not static. Whoever knows
/// their values must check it: kernels do not.
struct Assumption {
  enum class Relation { Zero, NonNegative };

  Dim size;
  Relation relation;
};

class OpCall {
public:
  explicit OpCall(const OpInfo &op) : op(&op) {}

  const OpInfo *op;
  TensorTypes operands;
  /// In the order of `op->attributes`.
  std::vector<AttributeValue> attributes;
  std::vector<Assumption> assumptions;

  /// Runs the op's rule. Throws an Error that starts with the op's name.
  TensorTypes infer();

  template <typename T>
  T &get(std::string_view name) {
    return std::get<T>(attributes[attributeIndex(name)]);
  }

  // These are false only if the sizes prove it; else they note an assumption.
  bool assumeEqual(const Dim &a, const Dim &b);
  bool assumeAtMost(const Dim &a, const Dim &b);

private:
  size_t attributeIndex(std::string_view name) const;
};

} // namespace mlarr
