// Arrays to and from other libraries: the buffer protocol and DLPack.
#include "runtime/python/Array.h"

#include "runtime/gpu/Gpu.h"
#include "runtime/python/Devices.h"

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
  bool onHost = tensor.device() == kHost;
  return nb::ndarray<nb::array_api>(pin->get(), shape.size(), shape.data(),
                                    owner, nullptr, dlpackType(tensor.dtype()),
                                    onHost ? nb::device::cpu::value
                                           : nb::device::cuda::value,
                                    onHost ? 0 : tensor.device() - 1)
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

/// The (type, number) of a capsule's device, or None if it has been used.
nb::object deviceOfCapsule(nb::handle capsule) {
  // In dlpack.h, a version, a context, a deleter and flags precede the tensor.
  for (auto [name, offset] :
       {std::pair{"dltensor", 0}, {"dltensor_versioned", 32}}) {
    if (!PyCapsule_IsValid(capsule.ptr(), name))
      continue;
    auto *start =
        static_cast<char *>(PyCapsule_GetPointer(capsule.ptr(), name));
    auto device =
        reinterpret_cast<nb::dlpack::dltensor *>(start + offset)->device;
    return nb::make_tuple(device.device_type, device.device_id);
  }
  return nb::none();
}

/// A DLPack capsule's memory on the open GPU `label`, as (the vector that its
/// elements lie in, the first one's position, shape, strides, is writable).
nb::object importFromGpu(nb::handle capsule, nb::handle label) {
  using Foreign = nb::ndarray<nb::ro>;
  nb::ndarray<> writable;
  Foreign foreign;
  bool isWritable = nb::try_cast(capsule, writable, /*convert=*/false);
  if (isWritable)
    foreign = Foreign(writable);
  else if (!nb::try_cast(capsule, foreign, /*convert=*/false))
    throw Error(ErrorKind::Value, "from_dlpack: the capsule cannot be read");
  DType dtype = dtypeOf(foreign.dtype());
  if (foreign.ndim() > kMaxRank ||
      reinterpret_cast<uintptr_t>(foreign.data()) % itemSize(dtype) != 0)
    throw Error(ErrorKind::Value,
                "from_dlpack: the memory is misaligned or has too many axes");

  Shape shape(foreign.shape_ptr(), foreign.shape_ptr() + foreign.ndim());
  Shape strides(foreign.stride_ptr(), foreign.stride_ptr() + foreign.ndim());
  int64_t first = 0, count = foreign.size() > 0;
  for (size_t axis = 0; axis < shape.size() && count > 0; ++axis) {
    int64_t reach = (shape[axis] - 1) * strides[axis];
    first -= std::min<int64_t>(reach, 0);
    count += std::abs(reach);
  }
  struct Held {
    Foreign foreign;
    Gpu &gpu;
  };
  auto release = [](void *context) {
    std::unique_ptr<Held> held(static_cast<Held *>(context));
    try {
      // Its owner may reuse the memory on another stream.
      held->gpu.synchronize();
    } catch (const Error &) {
      // The next call on the GPU reports that too.
    }
  };
  Gpu &gpu = Gpu::at(deviceOf(label));
  auto *start =
      static_cast<const char *>(foreign.data()) - first * itemSize(dtype);
  BufferRef buffer =
      BufferRef::adopt(const_cast<char *>(start), count * itemSize(dtype),
                       release, new Held{foreign, gpu}, gpu.device);
  return nb::make_tuple(newArray(Tensor(std::move(buffer), dtype, {count})),
                        first, toPython(shape), toPython(strides), isWritable);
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
  const char *format = tensor && tensor.device() == kHost
                           ? formats[int(tensor.dtype())]
                           : nullptr;
  bool wantsColumns = (flags & PyBUF_F_CONTIGUOUS) == PyBUF_F_CONTIGUOUS;
  if (!format || (wantsColumns && tensor.shape().size() > 1)) {
    PyErr_SetString(
        PyExc_BufferError,
        "a buffer is row-major, has values on the host, and is not bfloat16");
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
  module.def("device_of_capsule", deviceOfCapsule);
  module.def("import_from_gpu", importFromGpu);
  module.def("from_bytes", [](nb::handle bytes, nb::handle shape,
                              nb::handle dtype) {
    Tensor tensor = Tensor::uninitialized(readDType(dtype), readShape(shape));
    copyBytes(tensor.mutableData(), Bytes(bytes, tensor, 0).data(),
              tensor.bytes());
    return newArray(std::move(tensor));
  });
  module.def("read_into", [](nb::handle array, nb::handle bytes) {
    const Tensor &tensor = tensorOf(array);
    Bytes target(bytes, tensor, PyBUF_WRITABLE);
    if (tensor.device() == kHost)
      return copyBytes(target.data(), tensor.data(), tensor.bytes());
    BufferRef held = tensor.buffer();
    const void *source = tensor.data();
    int64_t size = tensor.bytes();
    nb::gil_scoped_release unlocked;
    copyBytes(target.data(), source, size, kHost, held.device());
  });
}

} // namespace mlarr::python
