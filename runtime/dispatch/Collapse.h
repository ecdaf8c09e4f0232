// Reduces an eager call to the few forms that get a kernel of their own.
#pragma once

#include "dialect/rules/OpCall.h"
#include "runtime/core/Shape.h"

namespace mlarr {

struct CollapsedOperand {
  Shape shape;
  /// A bit for each axis that the kernel knows to have size 1, and broadcasts.
  uint32_t unitAxes = 0;
};

struct CollapsedCall {
  std::vector<CollapsedOperand> operands;
  std::vector<AttributeValue> attributes;
};

/// A call that gives the same elements in the same order, with neighbouring
/// axes merged wherever the op treats them alike. `call` has static sizes and
/// has passed its rule, whose first result is `result`.
CollapsedCall collapse(OpCall &call, const TensorType &result);

Shape toShape(const Dims &sizes);

} // namespace mlarr
