// Elements as signed integers in the wanted order, so that one comparison
// serves every dtype and both directions.
#pragma once

#include "lowering/linalg/conversion/Converter.h"

namespace mlarr::conversion {

DType keyDType(DType dtype);
/// The key of a stored element. NaN is the largest, and the zeros are equal.
Val sortKey(Val element, DType dtype, bool descending = false);
Tensor sortKeys(Converter &c, const Tensor &input, bool descending = false);

/// How many binary digits an index that is not negative has.
Val bitLength(Val count);

} // namespace mlarr::conversion
