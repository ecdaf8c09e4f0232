// The base class of Python's arrays. It uses CPython's own object layout, since
// making one is a large part of a small op's cost.
#pragma once

#include "runtime/python/Bindings.h"

namespace mlarr::python {

struct Array {
  PyObject_HEAD
      /// Empty while the array is an expression.
      Tensor tensor;
  DType dtype;
  /// The shape as a tuple, made on demand for a tensor.
  PyObject *shape;
  /// The expression that stands for the values, or None.
  PyObject *lazy;
  /// Where the tape recorded this array, or None.
  PyObject *source;
};

/// Null for any other object.
Array *asArray(nb::handle object);
/// Throws unless `object` is an array that holds its values.
Tensor &tensorOf(nb::handle object);
nb::object newArray(Tensor tensor);

int getBuffer(PyObject *self, Py_buffer *view, int flags);
void releaseBuffer(PyObject *self, Py_buffer *view);

} // namespace mlarr::python
