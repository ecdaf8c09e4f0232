#include "runtime/dispatch/Tensor.h"

#include "dialect/rules/Error.h"
#include "runtime/core/ThreadPool.h"

#include <cstring>

namespace mlarr {
namespace {

bool rangesOverlap(const void *a, int64_t aBytes, const void *b,
                   int64_t bBytes) {
  auto first = reinterpret_cast<intptr_t>(a);
  auto second = reinterpret_cast<intptr_t>(b);
  return aBytes && bBytes && first < second + bBytes && second < first + aBytes;
}

void checkSameCount(const Tensor &tensor, const Shape &shape) {
  if (checkedByteSize(itemSize(tensor.dtype()), shape) != tensor.bytes())
    throw Error(ErrorKind::Value, "shapes " + toString(tensor.shape()) +
                                      " and " + toString(shape) +
                                      " differ in size");
}

} // namespace

void copyBytes(void *to, const void *from, int64_t bytes) {
  constexpr int64_t kGrain = 1 << 20;
  if (bytes == 0)
    return;
  if (bytes <= kGrain || rangesOverlap(to, bytes, from, bytes)) {
    std::memmove(to, from, bytes);
    return;
  }
  parallelFor(bytes, kGrain, [&](int64_t begin, int64_t end) {
    std::memcpy(static_cast<char *>(to) + begin,
                static_cast<const char *>(from) + begin, end - begin);
  });
}

Tensor::Tensor(BufferRef buffer, DType dtype, Shape shape)
    : type(dtype), sizes(std::move(shape)) {
  auto *data = static_cast<char *>(buffer.data());
  storage = std::make_shared<Storage>(std::move(buffer), data, bytes());
}

Tensor Tensor::uninitialized(DType dtype, Shape shape) {
  int64_t bytes = checkedByteSize(itemSize(dtype), shape);
  return Tensor(BufferRef::allocate(bytes), dtype, std::move(shape));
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

Tensor Tensor::copy() const {
  Tensor result = uninitialized(type, sizes);
  copyBytes(result.mutableData(), data(), bytes());
  return result;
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
    BufferRef own = BufferRef::allocate(storage->bytes);
    copyBytes(own.data(), storage->data, storage->bytes);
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
    *storage = *source.snapshot(sizes).storage;
    return;
  }
  // First, since it may move a storage that `source` views too.
  void *target = mutableData();
  copyBytes(target, source.data(), bytes());
}

std::shared_ptr<void> Tensor::pin() {
  void *address = mutableData();
  ++storage->pins;
  return {address, [pinned = storage](void *) { --pinned->pins; }};
}

} // namespace mlarr
