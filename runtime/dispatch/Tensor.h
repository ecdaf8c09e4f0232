// An array's memory: views share writes, and snapshots never see them.
#pragma once

#include "dialect/rules/DType.h"
#include "runtime/core/Buffer.h"
#include "runtime/core/Shape.h"

#include <memory>

namespace mlarr {

/// What an array and its views share. Snapshots share only the buffer, so a
/// write first moves the storage to a buffer of its own.
struct Storage {
  BufferRef buffer;
  char *data;
  int64_t bytes;
  /// How many outside users hold `data`. While there are any, it cannot move.
  int pins = 0;
};

/// A dense row-major array. Callers serialize access; Python's GIL does.
class Tensor {
public:
  Tensor() = default;
  Tensor(BufferRef buffer, DType dtype, Shape shape);
  static Tensor uninitialized(DType dtype, Shape shape,
                              DeviceId device = kHost);

  explicit operator bool() const { return storage != nullptr; }
  DType dtype() const { return type; }
  const Shape &shape() const { return sizes; }
  int64_t count() const { return elementCount(sizes); }
  int64_t bytes() const { return count() * itemSize(type); }
  const void *data() const { return storage->data + offset; }
  const BufferRef &buffer() const { return storage->buffer; }
  DeviceId device() const { return storage->buffer.device(); }

  /// The elements from number `first` on. Writes to either show in both.
  Tensor view(int64_t first, Shape shape) const;
  /// Today's values, in a shape with as many elements. Usually copies nothing.
  Tensor snapshot(Shape shape) const;
  bool snapshotIsFree() const;
  Tensor copy() const { return copyTo(device()); }
  /// A copy that shares no writes, on any open device.
  Tensor copyTo(DeviceId target) const;

  /// Whether a write would show through `other`.
  bool overlaps(const Tensor &other) const;
  /// Equal for tensors that may overlap. Pinned ones all may, since memory that
  /// others hold can be adopted again.
  const void *family() const { return isPinned() ? nullptr : storage.get(); }
  /// Whether `mutableData` is free of a copy.
  bool ownsMemory() const;
  void *mutableData();
  /// Takes the values of a tensor with the same dtype and element count, from
  /// any device.
  void assign(const Tensor &source);

  /// Keeps `data()` valid, and writable from outside, while the handle lives.
  std::shared_ptr<void> pin();

private:
  void copyInto(void *memory, DeviceId target) const;
  bool isPinned() const { return storage->pins || storage->buffer.adopted(); }

  std::shared_ptr<Storage> storage;
  int64_t offset = 0;
  DType type = DType::Bool;
  Shape sizes;
};

} // namespace mlarr
