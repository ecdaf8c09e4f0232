// Runs one op at once.
#pragma once

#include "runtime/python/Array.h"

namespace mlarr::python {

struct CallOptions {
  /// The call may write to the first operand, which it then returns.
  bool inPlace = false;
  /// The call runs however large it is.
  bool now = false;
};

/// A call on so many elements or more is left to Python, which may defer it.
inline int64_t deferFrom = INT64_MAX;

/// Runs `op` on arrays that hold values and Python numbers, and tapes the call
/// if the thread is recording. Returns a null object for any other operand, and
/// for a call that may be deferred.
nb::object runEagerly(const OpInfo &op, nb::handle opObject,
                      std::span<PyObject *const> operands,
                      std::span<PyObject *const> attributes,
                      CallOptions options);

} // namespace mlarr::python
