#include "runtime/gpu/GpuPool.h"

#include "dialect/rules/Error.h"
#include "runtime/core/Environment.h"

#include <cstring>
#include <memory>

namespace mlarr {

constexpr size_t kMostConstants = 1024;

GpuPool::GpuPool(Gpu &gpu, int64_t capacity)
    : capacity(capacity), gpu(gpu),
      limit(megabyteSetting("MLARR_GPU_POOL_LIMIT_MB", capacity / 2)) {}

BufferRef GpuPool::allocate(int64_t bytes) {
  // In the child of a fork this throws, before a lock that may be held forever.
  Gpu::Current current(gpu);
  int sizeClass = bytes > 0 && bytes <= limit ? classOf(bytes) : kUnpooled;
  if (sizeClass != kUnpooled && classBytes(sizeClass) > limit)
    sizeClass = kUnpooled;
  if (sizeClass != kUnpooled) {
    std::lock_guard lock(mutex);
    if (Block *block = lists.take(bytes, sizeClass))
      return BufferRef(block);
  }
  Block *block = allocateFresh(bytes, sizeClass);
  if (!block) {
    dropCache();
    block = allocateFresh(bytes, kUnpooled);
  }
  if (!block)
    throw Error(ErrorKind::Memory, "cannot allocate " + describeSize(bytes) +
                                       " on " + gpu.label + ", which has " +
                                       describeSize(gpu.memoryInfo().first) +
                                       " free of " + describeSize(capacity));
  std::lock_guard lock(mutex);
  lists.countLive(bytes);
  return BufferRef(block);
}

Block *GpuPool::allocateFresh(int64_t bytes, int sizeClass) {
  auto block = std::make_unique<Block>();
  cuda::Address address = 0;
  // The driver refuses a size of 0.
  if (bytes != 0) {
    cuda::Status status =
        bytes > capacity
            ? cuda::kOutOfMemory
            : gpu.driver.cuMemAlloc(&address, payloadBytes(bytes, sizeClass));
    if (status == cuda::kOutOfMemory)
      return nullptr;
    gpu.check(status, "allocate memory");
  }
  block->data = reinterpret_cast<void *>(address);
  block->bytes = bytes;
  block->sizeClass = sizeClass;
  block->device = gpu.device;
  return block.release();
}

void GpuPool::release(Block *block) noexcept {
  if (cuda::isInherited())
    return;
  std::unique_lock lock(mutex);
  Block *surplus = lists.give(block, limit);
  lock.unlock();
  returnToDriver(surplus);
}

void GpuPool::returnToDriver(Block *list) noexcept {
  while (list) {
    std::unique_ptr<Block> block(std::exchange(list, list->next));
    if (!block->data)
      continue;
    try {
      Gpu::Current current(gpu);
      // cuMemFree need not wait for the kernels that use the memory.
      gpu.synchronize();
      gpu.driver.cuMemFree(cuda::addressOf(block->data));
    } catch (const Error &) {
      // The driver has shut down, or will report this to the next call too.
    }
  }
}

BufferRef GpuPool::constant(const void *data, int64_t bytes) {
  Gpu::Current current(gpu);
  std::pair key(uint64_t{0}, bytes);
  if (bytes != 0)
    std::memcpy(&key.first, data, bytes);
  {
    std::lock_guard lock(mutex);
    if (auto found = constants.find(key); found != constants.end())
      return found->second;
  }
  BufferRef buffer = allocate(bytes);
  gpu.copy(buffer.data(), &key.first, bytes, MLARR_HOST_TO_DEVICE);
  // Releasing them takes the lock.
  decltype(constants) evicted;
  std::lock_guard lock(mutex);
  if (constants.size() >= kMostConstants)
    evicted.swap(constants);
  constants.emplace(key, buffer);
  return buffer;
}

void GpuPool::dropCache() {
  Gpu::Current current(gpu);
  std::unique_lock lock(mutex);
  auto evicted = std::exchange(constants, {});
  lock.unlock();
  evicted.clear();
  lock.lock();
  Block *surplus = lists.evictDownTo(0);
  lock.unlock();
  returnToDriver(surplus);
}

AllocatorStats GpuPool::stats() {
  Gpu::Current current(gpu);
  std::lock_guard lock(mutex);
  return lists.totals;
}

} // namespace mlarr
