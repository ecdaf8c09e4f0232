#include "runtime/dispatch/Tensor.h"

#include "dialect/rules/Error.h"
#include "runtime/gpu/GpuPool.h"

namespace mlarr {
namespace {

void checkSameCount(const Tensor &tensor, const Shape &shape) {
  if (checkedByteSize(itemSize(tensor.dtype()), shape) != tensor.bytes())
    throw Error(ErrorKind::Value, "shapes " + toString(tensor.shape()) +
                                      " and " + toString(shape) +
                                      " differ in size");
}

} // namespace

Tensor::Tensor(BufferRef buffer, DType dtype, Shape shape)
    : type(dtype), sizes(std::move(shape)) {
  auto *data = static_cast<char *>(buffer.data());
  storage = std::make_shared<Storage>(std::move(buffer), data, bytes());
}

Tensor Tensor::uninitialized(DType dtype, Shape shape, DeviceId device) {
  int64_t bytes = checkedByteSize(itemSize(dtype), shape);
  return Tensor(BufferRef::allocate(bytes, device), dtype, std::move(shape));
}

Tensor Tensor::view(int64_t first, Shape shape) const {
  int64_t viewed = checkedByteSize(itemSize(type), shape) / itemSize(type);
  if (first < 0 || first > count() || viewed > count() - first)
    throw Error(ErrorKind::Index, "a view of shape " + toString(shape) +
                                      " lies outside shape " + toString(sizes));
  Tensor result = *this;
  result.offset += first * itemSize(type);
  result.sizes = std::move(shape);
  return result;
}

Tensor Tensor::snapshot(Shape shape) const {
  checkSameCount(*this, shape);
  Tensor result;
  if (!snapshotIsFree()) {
    result = copy();
  } else {
    result.type = type;
    result.storage = std::make_shared<Storage>(storage->buffer,
                                               storage->data + offset, bytes());
  }
  result.sizes = std::move(shape);
  return result;
}

bool Tensor::snapshotIsFree() const {
  // Sharing a small part would keep the whole buffer alive, and make the next
  // write copy all of it.
  return !isPinned() && 2 * bytes() >= storage->bytes;
}

Tensor Tensor::copyTo(DeviceId target) const {
  if (target != kHost && device() == kHost && bytes() <= 8)
    return Tensor(Gpu::at(target).pool().constant(data(), bytes()), type,
                  sizes);
  Tensor result = uninitialized(type, sizes, target);
  copyInto(result.mutableData(), target);
  return result;
}

void Tensor::copyInto(void *memory, DeviceId target) const {
  copyBytes(memory, data(), bytes(), target, device());
  // Others may have page-locked this memory, which a GPU then reads later.
  if (target != kHost && device() == kHost && isPinned())
    Gpu::at(target).synchronize();
}

bool Tensor::overlaps(const Tensor &other) const {
  return family() == other.family() &&
         rangesOverlap(data(), bytes(), other.data(), other.bytes());
}

bool Tensor::ownsMemory() const {
  return storage->buffer.unique() || isPinned();
}

void *Tensor::mutableData() {
  if (!ownsMemory()) {
    BufferRef own =
        BufferRef::copyOf(storage->data, storage->bytes, device(), device());
    storage->data = static_cast<char *>(own.data());
    storage->buffer = std::move(own);
  }
  return storage->data + offset;
}

void Tensor::assign(const Tensor &source) {
  checkSameCount(*this, source.sizes);
  if (source.type != type)
    throw Error(ErrorKind::Type, "assignment needs equal dtypes");
  if (bytes() == storage->bytes && !isPinned()) {
    bool isNear = source.device() == device();
    *storage =
        *(isNear ? source.snapshot(sizes) : source.copyTo(device())).storage;
    return;
  }
  // First, since it may move a storage that `source` views too.
  void *target = mutableData();
  source.copyInto(target, device());
}

std::shared_ptr<void> Tensor::pin() {
  void *address = mutableData();
  ++storage->pins;
  return {address, [pinned = storage](void *) { --pinned->pins; }};
}

} // namespace mlarr
