#include "runtime/python/Array.h"

#include "runtime/python/Devices.h"

#include <cstddef>
#include <unordered_map>

namespace mlarr::python {
namespace {

PyTypeObject *baseType;

Array &self(PyObject *object) { return *reinterpret_cast<Array *>(object); }

nb::object allocate(DType dtype) {
  auto *type = reinterpret_cast<PyTypeObject *>(hooks.arrayType.ptr());
  PyObject *object = type->tp_alloc(type, 0);
  if (!object)
    throw nb::python_error();
  Array &array = self(object);
  new (&array.tensor) Tensor();
  array.dtype = dtype;
  array.lazy = Py_NewRef(Py_None);
  array.deferred = Py_NewRef(Py_None);
  array.source = Py_NewRef(Py_None);
  array.device = Py_NewRef(Py_None);
  return nb::steal(object);
}

int traverse(PyObject *object, visitproc visit, void *arg) {
  Py_VISIT(Py_TYPE(object));
  Py_VISIT(self(object).lazy);
  Py_VISIT(self(object).deferred);
  Py_VISIT(self(object).source);
  return 0;
}

int clear(PyObject *object) {
  Py_XSETREF(self(object).lazy, Py_NewRef(Py_None));
  Py_XSETREF(self(object).deferred, Py_NewRef(Py_None));
  Py_XSETREF(self(object).source, Py_NewRef(Py_None));
  return 0;
}

void deallocate(PyObject *object) {
  PyObject_GC_UnTrack(object);
  Array &array = self(object);
  array.tensor.~Tensor();
  Py_XDECREF(array.shape);
  Py_XDECREF(array.lazy);
  Py_XDECREF(array.deferred);
  Py_XDECREF(array.source);
  Py_XDECREF(array.device);
  PyTypeObject *type = Py_TYPE(object);
  type->tp_free(object);
  Py_DECREF(type);
}

PyObject *getShape(PyObject *object, void *) {
  Array &array = self(object);
  if (!array.shape)
    array.shape = toPython(array.tensor.shape()).release().ptr();
  return Py_NewRef(array.shape);
}

PyObject *getRank(PyObject *object, void *) {
  Array &array = self(object);
  return PyLong_FromSsize_t(array.shape ? PyTuple_GET_SIZE(array.shape)
                                        : array.tensor.shape().size());
}

PyObject *getDType(PyObject *object, void *) {
  return guarded([&] { return toPython(self(object).dtype); });
}

template <PyObject *Array::*field>
nb::object newExpression(nb::handle value, nb::tuple shape, nb::handle dtype) {
  nb::object object = allocate(readDType(dtype));
  self(object.ptr()).shape = shape.release().ptr();
  Py_SETREF(self(object.ptr()).*field, value.inc_ref().ptr());
  return object;
}

/// Makes a deferred array a view of `memory`.
void bind(nb::handle deferred, nb::handle memory, int64_t first) {
  Array *array = asArray(deferred);
  if (!array || array->deferred == Py_None)
    return;
  array->tensor = tensorOf(memory).view(first, readShape(array->shape));
  Py_SETREF(array->deferred, Py_NewRef(Py_None));
}

bool writesOverlap(nb::list arrays, nb::list written) {
  std::unordered_multimap<const void *, size_t> byFamily;
  for (size_t i = 0; i < arrays.size(); ++i)
    byFamily.emplace(tensorOf(arrays[i]).family(), i);
  for (nb::handle each : written) {
    auto position = nb::cast<size_t>(each);
    const Tensor &target = tensorOf(arrays[position]);
    auto [other, end] = byFamily.equal_range(target.family());
    for (; other != end; ++other)
      if (other->second != position &&
          target.overlaps(tensorOf(arrays[other->second])))
        return true;
  }
  return false;
}

} // namespace

Array *asArray(nb::handle object) {
  bool isArray = object.type().is(hooks.arrayType) ||
                 PyObject_TypeCheck(object.ptr(), baseType);
  return isArray ? &self(object.ptr()) : nullptr;
}

Tensor &tensorOf(nb::handle object) {
  Array *array = asArray(object);
  if (array && array->deferred != Py_None)
    hooks.compute(object);
  if (!array || !array->tensor)
    throw Error(ErrorKind::Type, "expected an array that holds its values");
  return array->tensor;
}

nb::object newArray(Tensor tensor) {
  nb::object object = allocate(tensor.dtype());
  Array &array = self(object.ptr());
  if (gpusInUse && tensor.device() != kHost)
    Py_SETREF(array.device, labelOf(tensor.device()).inc_ref().ptr());
  array.tensor = std::move(tensor);
  return object;
}

void bindArray(nb::module_ &module) {
#pragma GCC diagnostic push
  // Tensor is not standard-layout, but Array has no virtual base.
#pragma GCC diagnostic ignored "-Winvalid-offsetof"
  static PyMemberDef members[] = {
      {"_lazy", Py_T_OBJECT_EX, offsetof(Array, lazy), Py_READONLY, nullptr},
      {"_deferred", Py_T_OBJECT_EX, offsetof(Array, deferred), Py_READONLY,
       nullptr},
      {"_source", Py_T_OBJECT_EX, offsetof(Array, source), 0, nullptr},
      {"_device", Py_T_OBJECT_EX, offsetof(Array, device), 0, nullptr},
      {}};
#pragma GCC diagnostic pop
  static PyGetSetDef properties[] = {
      {"shape", getShape, nullptr, "The size of each axis.", nullptr},
      {"ndim", getRank, nullptr, "The number of axes.", nullptr},
      {"dtype", getDType, nullptr, "The type of the elements.", nullptr},
      {}};
  static PyType_Slot slots[] = {
      {Py_tp_dealloc, reinterpret_cast<void *>(deallocate)},
      {Py_tp_traverse, reinterpret_cast<void *>(traverse)},
      {Py_tp_clear, reinterpret_cast<void *>(clear)},
      {Py_bf_getbuffer, reinterpret_cast<void *>(getBuffer)},
      {Py_bf_releasebuffer, reinterpret_cast<void *>(releaseBuffer)},
      {Py_tp_members, members},
      {Py_tp_getset, properties},
      {}};
  static PyType_Spec spec = {"mlarr._runtime.Array", sizeof(Array), 0,
                             Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC |
                                 Py_TPFLAGS_DISALLOW_INSTANTIATION,
                             slots};
  baseType = reinterpret_cast<PyTypeObject *>(PyType_FromSpec(&spec));
  if (!baseType)
    throw nb::python_error();
  module.attr("Array") = nb::handle(reinterpret_cast<PyObject *>(baseType));

  module.def("lazy_array", newExpression<&Array::lazy>);
  module.def("deferred_array", newExpression<&Array::deferred>);
  module.def("empty", [](nb::handle shape, nb::handle dtype) {
    return newArray(Tensor::uninitialized(readDType(dtype), readShape(shape)));
  });
  module.def("bind", bind);
  module.def("address", [](nb::handle array) {
    return reinterpret_cast<uintptr_t>(tensorOf(array).data());
  });
  module.def("snapshot_is_free",
             [](nb::handle array) { return tensorOf(array).snapshotIsFree(); });
  module.def("view", [](nb::handle array, int64_t first, nb::handle shape) {
    return newArray(tensorOf(array).view(first, readShape(shape)));
  });
  module.def("snapshot", [](nb::handle array, nb::handle shape) {
    return newArray(tensorOf(array).snapshot(readShape(shape)));
  });
  module.def("assign", [](nb::handle target, nb::handle source) {
    tensorOf(target).assign(tensorOf(source));
  });
  module.def("writes_overlap", writesOverlap);
  module.def("overlap", [](nb::handle a, nb::handle b) {
    return tensorOf(a).overlaps(tensorOf(b));
  });
}

} // namespace mlarr::python
