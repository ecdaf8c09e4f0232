#include "runtime/core/Buffer.h"

#include "runtime/core/ThreadPool.h"
#include "runtime/gpu/GpuPool.h"

#include <cstring>

namespace mlarr {

BufferRef BufferRef::allocateOnGpu(int64_t bytes, DeviceId device) {
  return Gpu::at(device).pool().allocate(bytes);
}

BufferRef BufferRef::copyOf(const void *data, int64_t bytes, DeviceId source,
                            DeviceId device) {
  BufferRef copy = allocate(bytes, device);
  copyBytes(copy.data(), data, bytes, device, source);
  return copy;
}

void BufferRef::destroy(Block *block) noexcept {
  if (block->deleter) {
    block->deleter(block->context);
    delete block;
  } else if (block->device == kHost) {
    releaseBlock(block);
  } else {
    Gpu::at(block->device).pool().release(block);
  }
}

bool rangesOverlap(const void *a, int64_t aBytes, const void *b,
                   int64_t bBytes) {
  auto first = reinterpret_cast<intptr_t>(a);
  auto second = reinterpret_cast<intptr_t>(b);
  return aBytes && bBytes && first < second + bBytes && second < first + aBytes;
}

static void copyOnHost(void *to, const void *from, int64_t bytes) {
  constexpr int64_t kGrain = 1 << 20;
  if (bytes <= kGrain || rangesOverlap(to, bytes, from, bytes)) {
    std::memmove(to, from, bytes);
    return;
  }
  parallelFor(bytes, kGrain, [&](int64_t begin, int64_t end) {
    std::memcpy(static_cast<char *>(to) + begin,
                static_cast<const char *>(from) + begin, end - begin);
  });
}

static void copyOnGpu(Gpu &gpu, void *to, const void *from, int64_t bytes) {
  BufferRef between;
  if (rangesOverlap(to, bytes, from, bytes)) {
    between = BufferRef::copyOf(from, bytes, gpu.device, gpu.device);
    from = between.data();
  }
  gpu.copy(to, from, bytes, MLARR_DEVICE_TO_DEVICE);
}

void copyBytes(void *to, const void *from, int64_t bytes, DeviceId toDevice,
               DeviceId fromDevice) {
  if (bytes == 0)
    return;
  if (toDevice == kHost && fromDevice == kHost)
    copyOnHost(to, from, bytes);
  else if (toDevice == kHost)
    Gpu::at(fromDevice).copy(to, from, bytes, MLARR_DEVICE_TO_HOST);
  else if (fromDevice == kHost)
    Gpu::at(toDevice).copy(to, from, bytes, MLARR_HOST_TO_DEVICE);
  else if (fromDevice == toDevice)
    copyOnGpu(Gpu::at(toDevice), to, from, bytes);
  else
    Gpu::at(toDevice).copyFrom(Gpu::at(fromDevice), to, from, bytes);
}

} // namespace mlarr
