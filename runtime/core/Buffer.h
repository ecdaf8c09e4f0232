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

  /// Foreign memory. The thread that drops the last handle calls
  /// `deleter(context)`, unless `deleter` is null.
  static BufferRef adopt(void *data, int64_t bytes, void (*deleter)(void *),
                         void *context) {
    auto *block = new Block{};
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
  /// Whether this is the only handle. Others may still see adopted memory.
  bool unique() const {
    return block && block->references.load(std::memory_order_acquire) == 1;
  }
  bool adopted() const { return block && block->deleter; }
  explicit operator bool() const { return block != nullptr; }
  friend bool operator==(const BufferRef &, const BufferRef &) = default;

private:
  explicit BufferRef(Block *block) : block(block) {
    block->references.store(1, std::memory_order_relaxed);
  }
  static void destroy(Block *block) noexcept;

  Block *block = nullptr;
};

} // namespace mlarr
