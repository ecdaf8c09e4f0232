// Arrays to and from other libraries: the buffer protocol and DLPack.
#include "runtime/python/Array.h"

#include <nanobind/ndarray.h>

namespace mlarr::python {
namespace {

nb::dlpack::dtype dlpackType(DType type) {
  using Code = nb::dlpack::dtype_code;
  Code code = type == DType::Bool       ? Code::Bool
              : type == DType::BFloat16 ? Code::Bfloat
              : isFloat(type)           ? Code::Float
              : isSigned(type)          ? Code::Int
                                        : Code::UInt;
  return {uint8_t(code), uint8_t(8 * itemSize(type)), 1};
}

DType dtypeOf(nb::dlpack::dtype type) {
  for (int code = 0; code < kDTypeCount; ++code)
    if (dlpackType(DType(code)) == type)
      return DType(code);
  throw Error(ErrorKind::Type, "unsupported DLPack dtype: code " +
                                   std::to_string(type.code) + " with " +
                                   std::to_string(type.bits) + " bits");
}

nb::object exportDlpack(nb::handle array) {
  Tensor &tensor = tensorOf(array);
  auto *pin = new std::shared_ptr<void>(tensor.pin());
  nb::capsule owner(pin, [](void *held) noexcept {
    delete static_cast<std::shared_ptr<void> *>(held);
  });
  std::vector<size_t> shape(tensor.shape().begin(), tensor.shape().end());
  return nb::ndarray<nb::array_api>(pin->get(), shape.size(), shape.data(),
                                    owner, nullptr, dlpackType(tensor.dtype()))
      .cast(nb::rv_policy::reference);
}

/// None if the memory cannot be shared: read-only, strided or misaligned.
nb::object importShared(nb::handle source) {
  using Foreign = nb::ndarray<nb::c_contig, nb::device::cpu>;
  Foreign foreign;
  if (!nb::try_cast(source, foreign, /*convert=*/false) ||
      foreign.ndim() > kMaxRank)
    return nb::none();
  DType dtype = dtypeOf(foreign.dtype());
  if (reinterpret_cast<uintptr_t>(foreign.data()) % itemSize(dtype) != 0)
    return nb::none();
  BufferRef buffer = BufferRef::adopt(
      foreign.data(), foreign.nbytes(),
      [](void *held) { delete static_cast<Foreign *>(held); },
      new Foreign(foreign));
  return newArray(
      Tensor(std::move(buffer), dtype,
             Shape(foreign.shape_ptr(), foreign.shape_ptr() + foreign.ndim())));
}

/// A contiguous Python buffer with as many bytes as a tensor.
class Bytes {
public:
  Bytes(nb::handle object, const Tensor &tensor, int flags) {
    if (PyObject_GetBuffer(object.ptr(), &view, flags | PyBUF_C_CONTIGUOUS))
      throw nb::python_error();
    if (view.len != tensor.bytes()) {
      PyBuffer_Release(&view);
      throw Error(ErrorKind::Value, "a buffer has the wrong length for shape " +
                                        toString(tensor.shape()));
    }
  }
  Bytes(const Bytes &) = delete;
  ~Bytes() { PyBuffer_Release(&view); }

  void *data() const { return view.buf; }

private:
  Py_buffer view;
};

struct ExportedBuffer {
  std::shared_ptr<void> pin;
  Shape shape, strides;
};

} // namespace

int getBuffer(PyObject *self, Py_buffer *view, int flags) {
  static constexpr const char *formats[kDTypeCount] = {
      "?", "b", "h", "i", "l", "B", "H", "I", "L", "e", nullptr, "f", "d"};
  view->obj = nullptr;
  if (asArray(self)->deferred != Py_None &&
      !nb::steal(PyObject_CallOneArg(hooks.share.ptr(), self)))
    return -1;
  Tensor &tensor = asArray(self)->tensor;
  const char *format = tensor ? formats[int(tensor.dtype())] : nullptr;
  bool wantsColumns = (flags & PyBUF_F_CONTIGUOUS) == PyBUF_F_CONTIGUOUS;
  if (!format || (wantsColumns && tensor.shape().size() > 1)) {
    PyErr_SetString(PyExc_BufferError,
                    "a buffer is row-major, has values, and is not bfloat16");
    return -1;
  }
  try {
    auto *exported =
        new ExportedBuffer{tensor.pin(), tensor.shape(), tensor.shape()};
    int64_t stride = itemSize(tensor.dtype());
    for (size_t axis = exported->shape.size(); axis-- > 0;)
      stride *= std::exchange(exported->strides[axis], stride);
    bool shaped = flags & PyBUF_ND;
    *view = {.buf = exported->pin.get(),
             .obj = Py_NewRef(self),
             .len = tensor.bytes(),
             .itemsize = itemSize(tensor.dtype()),
             .readonly = 0,
             .ndim = shaped ? int(exported->shape.size()) : 1,
             .format =
                 flags & PyBUF_FORMAT ? const_cast<char *>(format) : nullptr,
             .shape = shaped ? exported->shape.data() : nullptr,
             .strides = (flags & PyBUF_STRIDES) == PyBUF_STRIDES
                            ? exported->strides.data()
                            : nullptr,
             .suboffsets = nullptr,
             .internal = exported};
    return 0;
  } catch (...) {
    restoreError();
    return -1;
  }
}

void releaseBuffer(PyObject *, Py_buffer *view) {
  delete static_cast<ExportedBuffer *>(view->internal);
}

void bindInterchange(nb::module_ &module) {
  module.def("export_dlpack", exportDlpack);
  module.def("import_shared", importShared);
  module.def("from_bytes", [](nb::handle bytes, nb::handle shape,
                              nb::handle dtype) {
    Tensor tensor = Tensor::uninitialized(readDType(dtype), readShape(shape));
    copyBytes(tensor.mutableData(), Bytes(bytes, tensor, 0).data(),
              tensor.bytes());
    return newArray(std::move(tensor));
  });
  module.def("read_into", [](nb::handle array, nb::handle bytes) {
    const Tensor &tensor = tensorOf(array);
    copyBytes(Bytes(bytes, tensor, PyBUF_WRITABLE).data(), tensor.data(),
              tensor.bytes());
  });
}

} // namespace mlarr::python
