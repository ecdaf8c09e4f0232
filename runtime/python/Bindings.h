// What the parts of mlarr._runtime share. Everything here needs the GIL.
#pragma once

#include "dialect/rules/OpCall.h"
#include "runtime/core/Allocator.h"
#include "runtime/dispatch/Promote.h"

#include <nanobind/nanobind.h>

namespace mlarr::python {

namespace nb = nanobind;

/// The Python half of the package, which `configure` hands over. These live
/// until the process ends.
struct Hooks {
  nb::handle arrayType;
  /// An exception class for each ErrorKind.
  nb::handle errors;
  /// Mappings from a DType's number to NumPy's dtype, and back.
  nb::handle dtypes, dtypeCodes;
  /// (op, operands, attributes, in_place): a call that is traced, may be
  /// deferred, or needs conversions.
  nb::handle apply;
  /// (array): gives a deferred array its values. `share` may refuse.
  nb::handle compute, share;
  /// (op, operand descriptions, attributes) -> the program for a collapsed
  /// call.
  nb::handle program;
  /// (program, arguments, sources, sizes, outputs, results): tapes a call. The
  /// program is None if no gradient flows through it.
  nb::handle record;
  /// (op's name, device, device) -> where the result goes, or an error.
  nb::handle joinDevices;
  /// cpu(0).
  nb::handle host;
  /// While profiling: (op, start, end) after an eager launch, and (kernel,
  /// arrays, sizes) -> results in place of a kernel's call.
  nb::handle timedOp, runProfiled;
};
extern Hooks hooks;

inline constexpr DeviceId kUnchosen = -1;

struct ThreadMode {
  bool recording = false;
  bool tracing = false;
  /// Where calls run, unless an operand was placed elsewhere.
  DeviceId device = kUnchosen;
};
extern constinit thread_local ThreadMode threadMode;

/// Sets the Python error for the exception that is being handled.
void restoreError();

/// Runs `body` for a CPython slot, which must not throw.
template <typename Body>
PyObject *guarded(Body body) {
  try {
    return nb::object(body()).release().ptr();
  } catch (...) {
    restoreError();
    return nullptr;
  }
}

DType readDType(nb::handle dtype);
nb::object toPython(DType dtype);
Shape readShape(nb::handle sizes);
nb::tuple toPython(const Shape &shape);
/// From an int or a SizeExpr.
Dim readDim(nb::handle size);
nb::object toPython(const Dim &size);
/// Empty unless `number` is a bool, an int or a float.
std::optional<Scalar> readScalar(nb::handle number);
AttributeValue readAttribute(ParameterKind kind, nb::handle value);

/// A tuple of `convert(item)`.
template <typename Range, typename Convert>
nb::tuple mapToTuple(const Range &items, Convert convert) {
  auto tuple = nb::steal<nb::tuple>(PyTuple_New(std::size(items)));
  Py_ssize_t position = 0;
  for (const auto &item : items)
    PyTuple_SET_ITEM(tuple.ptr(), position++,
                     nb::object(convert(item)).release().ptr());
  return tuple;
}

void bindArray(nb::module_ &module);
void bindDevices(nb::module_ &module);
void bindInterchange(nb::module_ &module);
void bindKernels(nb::module_ &module);
void bindOps(nb::module_ &module);
void bindRules(nb::module_ &module);

} // namespace mlarr::python
