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
  /// What stands for the values in a trace, or None.
  PyObject *lazy;
  /// What will compute the values when they are needed, or None.
  PyObject *deferred;
  /// Where the tape recorded this array, or None.
  PyObject *source;
  /// The device that the array was placed on, or None if it may join any.
  PyObject *device;
};

/// Null for any other object.
Array *asArray(nb::handle object);
/// Computes a deferred array. Throws unless `object` is an array with values.
Tensor &tensorOf(nb::handle object);
/// Memory on a GPU places the array there.
nb::object newArray(Tensor tensor);

int getBuffer(PyObject *self, Py_buffer *view, int flags);
void releaseBuffer(PyObject *self, Py_buffer *view);

} // namespace mlarr::python
