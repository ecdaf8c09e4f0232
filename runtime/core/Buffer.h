// Shared ownership of a tensor's memory.
#pragma once

#include "runtime/core/Allocator.h"

#include <utility>

namespace mlarr {

/// A counted handle, as thread-safe as std::shared_ptr.
class BufferRef {
public:
  /// Uninitialized pooled memory, 64-byte aligned and never null.
  static BufferRef allocate(int64_t bytes) {
    Block *block = allocateBlock(bytes);
    block->data = block->payload();
    block->deleter = nullptr;
    return BufferRef(block);
  }

  /// The same on any open device. On a GPU, it is null if it has no bytes.
  static BufferRef allocate(int64_t bytes, DeviceId device) {
    return device == kHost ? allocate(bytes) : allocateOnGpu(bytes, device);
  }
  /// A copy on `device` of memory that is on `source`.
  static BufferRef copyOf(const void *data, int64_t bytes, DeviceId source,
                          DeviceId device);

  /// Foreign memory. The thread that drops the last handle calls
  /// `deleter(context)`, unless `deleter` is null.
  static BufferRef adopt(void *data, int64_t bytes, void (*deleter)(void *),
                         void *context, DeviceId device = kHost) {
    auto *block = new Block{};
    block->device = device;
    block->data = data;
    block->bytes = bytes;
    block->deleter = deleter ? deleter : +[](void *) {};
    block->context = context;
    return BufferRef(block);
  }

  BufferRef() = default;
  BufferRef(const BufferRef &other) : block(other.block) {
    if (block)
      block->references.fetch_add(1, std::memory_order_relaxed);
  }
  BufferRef(BufferRef &&other) noexcept
      : block(std::exchange(other.block, nullptr)) {}
  BufferRef &operator=(BufferRef other) noexcept {
    std::swap(block, other.block);
    return *this;
  }
  ~BufferRef() {
    // The sole owner needs no locked instruction.
    if (block && (unique() || block->references.fetch_sub(
                                  1, std::memory_order_acq_rel) == 1))
      destroy(block);
  }

  void *data() const { return block ? block->data : nullptr; }
  int64_t bytes() const { return block ? block->bytes : 0; }
  DeviceId device() const { return block ? block->device : kHost; }
  /// Whether this is the only handle. Others may still see adopted memory.
  bool unique() const {
    return block && block->references.load(std::memory_order_acquire) == 1;
  }
  bool adopted() const { return block && block->deleter; }
  explicit operator bool() const { return block != nullptr; }
  friend bool operator==(const BufferRef &, const BufferRef &) = default;

private:
  friend class GpuPool;

  explicit BufferRef(Block *block) : block(block) {
    block->references.store(1, std::memory_order_relaxed);
  }
  static BufferRef allocateOnGpu(int64_t bytes, DeviceId device);
  static void destroy(Block *block) noexcept;

  Block *block = nullptr;
};

/// memmove between any two open devices. Pageable memory on the host has been
/// read or written when it returns.
void copyBytes(void *to, const void *from, int64_t bytes,
               DeviceId toDevice = kHost, DeviceId fromDevice = kHost);

bool rangesOverlap(const void *a, int64_t aBytes, const void *b,
                   int64_t bBytes);

} // namespace mlarr
