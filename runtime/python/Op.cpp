#include "runtime/python/Op.h"

#include "runtime/python/Devices.h"
#include "runtime/python/Eager.h"

#include <cstddef>

namespace mlarr::python {
namespace {

struct Op {
  PyObject_HEAD vectorcallfunc call;
  const OpInfo *info;
};

PyTypeObject *opType;

nb::str toPython(std::string_view text) {
  return nb::str(text.data(), text.size());
}

[[noreturn]] void throwBadAttribute(const OpInfo &op, const char *problem,
                                    std::string_view name) {
  throw Error(ErrorKind::Type, std::string(op.name) + ": " + problem +
                                   " attribute " + std::string(name));
}

/// The device of the operands that have one, or a null object.
nb::object commonDevice(const OpInfo &op, std::span<PyObject *const> operands) {
  nb::object common;
  for (PyObject *operand : operands) {
    Array *array = asArray(operand);
    PyObject *device = array ? array->device : nullptr;
    if (!device || device == Py_None || device == common.ptr())
      continue;
    common = common ? hooks.joinDevices(toPython(op.name), common,
                                        nb::handle(device))
                    : nb::borrow(device);
  }
  return common;
}

void place(nb::handle result, nb::handle device) {
  if (Array *array = asArray(result))
    Py_XSETREF(array->device, device.inc_ref().ptr());
  else
    for (nb::handle each : result)
      place(each, device);
}

nb::object apply(PyObject *self, std::span<PyObject *const> operands,
                 std::span<PyObject *const> attributes, CallOptions options) {
  const OpInfo &op = *reinterpret_cast<Op *>(self)->info;
  if (!threadMode.tracing)
    if (nb::object result = runEagerly(op, self, operands, attributes, options))
      return result;

  nb::dict named;
  for (size_t i = 0; i < attributes.size(); ++i)
    named[toPython(op.attributes[i].name)] = nb::handle(attributes[i]);
  return hooks.apply(
      nb::handle(self),
      mapToTuple(operands, [](PyObject *each) { return nb::borrow(each); }),
      named, options.inPlace);
}

/// op(*operands, in_place=False, now=False, **attributes)
nb::object call(PyObject *self, PyObject *const *arguments, size_t count,
                PyObject *keywords) {
  const OpInfo &op = *reinterpret_cast<Op *>(self)->info;
  std::span operands(arguments, count);
  std::vector<PyObject *> attributes(op.attributes.size());
  CallOptions options;
  for (Py_ssize_t i = 0; keywords && i < PyTuple_GET_SIZE(keywords); ++i) {
    std::string_view name = PyUnicode_AsUTF8(PyTuple_GET_ITEM(keywords, i));
    auto found = std::ranges::find(op.attributes, name, &Parameter::name);
    if (found != op.attributes.end())
      attributes[found - op.attributes.begin()] = arguments[count + i];
    else if (name == "in_place")
      options.inPlace = arguments[count + i] == Py_True;
    else if (name == "now")
      options.now = arguments[count + i] == Py_True;
    else
      throwBadAttribute(op, "unknown", name);
  }
  for (size_t i = 0; i < attributes.size(); ++i)
    if (!attributes[i])
      throwBadAttribute(op, "missing", op.attributes[i].name);

  nb::object device = commonDevice(op, operands);
  std::optional<DeviceChoice> choice;
  if (gpusInUse && device)
    choice.emplace(deviceOf(device));
  nb::object result = apply(self, operands, attributes, options);
  // An operand that was overwritten stays where it is.
  if (device && result.ptr() != operands[0])
    place(result, device);
  return result;
}

PyObject *vectorcall(PyObject *self, PyObject *const *arguments, size_t flagged,
                     PyObject *keywords) {
  return guarded([&] {
    return call(self, arguments, PyVectorcall_NARGS(flagged), keywords);
  });
}

nb::object binaryMethod(nb::object op, nb::object otherwise) {
  // Refuses anything else, which `call` trusts.
  opOf(op);
  auto method = [=](nb::handle self, nb::handle other) {
    PyObject *operands[] = {self.ptr(), other.ptr()};
    bool isPlain = asArray(other) || PyFloat_CheckExact(other.ptr()) ||
                   PyLong_CheckExact(other.ptr());
    return isPlain ? call(op.ptr(), operands, 2, nullptr)
                   : otherwise(self, other);
  };
  return nb::cpp_function(method, nb::is_method(), nb::arg("other").none());
}

nb::tuple describe(const std::vector<Parameter> &parameters) {
  static constexpr const char *kinds[] = {
      "tensor", "optional", "tensors", "bool", "int",
      "float",  "string",   "dtype",   "ints", "sizes"};
  return mapToTuple(parameters, [](const Parameter &parameter) {
    return nb::make_tuple(toPython(parameter.name), kinds[int(parameter.kind)]);
  });
}

template <auto read>
PyObject *property(PyObject *self, void *) {
  return guarded([&] { return read(opOf(self)); });
}

nb::object nameOf(const OpInfo &op) { return toPython(op.name); }
nb::object ruleOf(const OpInfo &op) { return toPython(op.ruleName); }
nb::object broadcasts(const OpInfo &op) { return nb::bool_(op.broadcasts); }
nb::object differentiable(const OpInfo &op) {
  return nb::bool_(op.differentiable);
}
nb::object operandsOf(const OpInfo &op) { return describe(op.operands); }
nb::object attributesOf(const OpInfo &op) { return describe(op.attributes); }

} // namespace

const OpInfo &opOf(nb::handle object) {
  if (Py_TYPE(object.ptr()) != opType)
    throw Error(ErrorKind::Type, "expected an op");
  return *reinterpret_cast<Op *>(object.ptr())->info;
}

std::vector<AttributeValue> readAttributes(const OpInfo &op, nb::dict values) {
  std::vector<AttributeValue> attributes;
  for (const Parameter &parameter : op.attributes)
    attributes.push_back(
        readAttribute(parameter.kind, values[toPython(parameter.name)]));
  return attributes;
}

void bindOps(nb::module_ &module) {
  static PyMemberDef members[] = {{"__vectorcalloffset__", Py_T_PYSSIZET,
                                   offsetof(Op, call), Py_READONLY, nullptr},
                                  {}};
  static PyGetSetDef properties[] = {
      {"name", property<nameOf>, nullptr, nullptr, nullptr},
      {"rule", property<ruleOf>, nullptr, nullptr, nullptr},
      {"broadcasts", property<broadcasts>, nullptr, nullptr, nullptr},
      {"differentiable", property<differentiable>, nullptr, nullptr, nullptr},
      {"operands", property<operandsOf>, nullptr, nullptr, nullptr},
      {"attributes", property<attributesOf>, nullptr, nullptr, nullptr},
      {}};
  static PyType_Slot slots[] = {
      {Py_tp_call, reinterpret_cast<void *>(PyVectorcall_Call)},
      {Py_tp_members, members},
      {Py_tp_getset, properties},
      {}};
  static PyType_Spec spec = {
      "mlarr._runtime.Op", sizeof(Op), 0,
      Py_TPFLAGS_HAVE_VECTORCALL | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
  opType = reinterpret_cast<PyTypeObject *>(PyType_FromSpec(&spec));
  if (!opType)
    throw nb::python_error();
  module.attr("Op") = nb::handle(reinterpret_cast<PyObject *>(opType));

  nb::dict ops;
  for (const OpInfo &info : allOps()) {
    Op *op = PyObject_New(Op, opType);
    if (!op)
      throw nb::python_error();
    op->call = vectorcall;
    op->info = &info;
    ops[toPython(info.name)] = nb::steal(reinterpret_cast<PyObject *>(op));
  }
  module.attr("OPS") = ops;
  module.def("binary_method", binaryMethod);
}

} // namespace mlarr::python
