// The one table of dtype promotion.
#pragma once

#include "dialect/rules/DType.h"

namespace mlarr {

/// The dtypes that an op computes on.
enum class Domain {
  Any,
  Number, ///< All but bool.
  Float,
  Integer,
  Bits, ///< Integers and bool.
};

/// Python's scalar types, which adapt to an array of their kind.
enum class ScalarKind { Bool, Int, Float };

bool contains(Domain domain, DType type);

/// The dtype in which two arrays meet. As in NumPy, except that an integer
/// takes the type of a float, however narrow.
DType promote(DType a, DType b);

/// The dtype in which an array meets a Python scalar.
DType promote(DType array, ScalarKind scalar);

/// `type`, widened into the domain where NumPy would. A float stays outside the
/// integer domains, and the op's rule then refuses it.
DType widenInto(Domain domain, DType type, DType defaultFloat);

} // namespace mlarr
