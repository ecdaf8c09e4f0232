// Values and errors between Python and C++.
#include "runtime/python/Bindings.h"

#include <nanobind/stl/string.h>

namespace mlarr::python {
namespace {

int64_t readInt(nb::handle number) {
  int overflow = 0;
  int64_t value = PyLong_AsLongLongAndOverflow(number.ptr(), &overflow);
  if (overflow)
    throw Error(ErrorKind::Value, std::string(nb::str(number).c_str()) +
                                      " does not fit in 64 bits");
  if (value == -1 && PyErr_Occurred())
    throw nb::python_error();
  return value;
}

template <typename List, typename Read>
List readList(nb::handle items, Read read) {
  List list;
  for (nb::handle item : items)
    list.push_back(read(item));
  return list;
}

} // namespace

void restoreError() {
  auto raise = [](ErrorKind kind, const char *message) {
    PyErr_SetString(PyTuple_GET_ITEM(hooks.errors.ptr(), int(kind)), message);
  };
  try {
    throw;
  } catch (nb::python_error &error) {
    error.restore();
  } catch (const Error &error) {
    raise(error.kind, error.what());
  } catch (const std::bad_alloc &) {
    raise(ErrorKind::Memory, "out of memory");
  } catch (const std::bad_cast &) {
    raise(ErrorKind::Type, "an argument has the wrong type");
  } catch (const std::exception &error) {
    raise(ErrorKind::Runtime, error.what());
  }
}

DType readDType(nb::handle dtype) {
  return DType(nb::cast<int>(hooks.dtypeCodes[dtype]));
}

nb::object toPython(DType dtype) { return hooks.dtypes[nb::int_(int(dtype))]; }

Shape readShape(nb::handle sizes) { return readList<Shape>(sizes, readInt); }

nb::tuple toPython(const Shape &shape) {
  return mapToTuple(shape, [](int64_t size) { return nb::int_(size); });
}

Dim readDim(nb::handle size) {
  return PyIndex_Check(size.ptr()) ? Dim(readInt(size)) : nb::cast<Dim>(size);
}

nb::object toPython(const Dim &size) {
  return size.isStatic() ? nb::int_(size.constantTerm()) : nb::cast(size);
}

std::optional<Scalar> readScalar(nb::handle number) {
  PyObject *object = number.ptr();
  if (PyFloat_CheckExact(object))
    return Scalar{ScalarKind::Float, 0, PyFloat_AS_DOUBLE(object)};
  if (!PyLong_Check(object))
    return std::nullopt;

  int overflow = 0;
  int64_t value = PyLong_AsLongLongAndOverflow(object, &overflow);
  if (!overflow)
    return Scalar{PyBool_Check(object) ? ScalarKind::Bool : ScalarKind::Int,
                  value, double(value)};
  uint64_t large = PyLong_AsUnsignedLongLong(object);
  if (!PyErr_Occurred())
    return Scalar{ScalarKind::Int, large, double(large)};
  PyErr_Clear();
  double real = PyLong_AsDouble(object);
  if (PyErr_Occurred()) {
    PyErr_Clear();
    throw Error(ErrorKind::Value, "an integer is too large for any dtype");
  }
  return Scalar{ScalarKind::Float, 0, real};
}

AttributeValue readAttribute(ParameterKind kind, nb::handle value) {
  switch (kind) {
  case ParameterKind::Bool:
    return bool(nb::bool_(value));
  case ParameterKind::Int:
    return readInt(value);
  case ParameterKind::Float:
    return nb::cast<double>(value);
  case ParameterKind::String:
    return nb::cast<std::string>(value);
  case ParameterKind::DType:
    return readDType(value);
  case ParameterKind::Ints:
    return readList<Ints>(value, readInt);
  default:
    return readList<Dims>(value, readDim);
  }
}

} // namespace mlarr::python
