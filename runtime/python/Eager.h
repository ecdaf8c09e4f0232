// Runs one op at once.
#pragma once

#include "runtime/python/Array.h"

namespace mlarr::python {

/// Runs `op` on arrays that hold values and Python numbers, and tapes the call
/// if the thread is recording. Returns a null object for any other operand.
/// With `inPlace` it may write to the first operand, which it then returns.
nb::object runEagerly(const OpInfo &op, nb::handle opObject,
                      std::span<PyObject *const> operands,
                      std::span<PyObject *const> attributes, bool inPlace);

} // namespace mlarr::python
