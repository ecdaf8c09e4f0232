// The Python object for one op of the dialect.
#pragma once

#include "runtime/python/Bindings.h"

namespace mlarr::python {

/// Throws unless `object` is an op.
const OpInfo &opOf(nb::handle object);

/// The values of `op`'s attributes, in its order, from a dict.
std::vector<AttributeValue> readAttributes(const OpInfo &op, nb::dict values);

} // namespace mlarr::python
