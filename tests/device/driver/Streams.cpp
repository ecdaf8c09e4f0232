// Memory, streams and events. Work runs when it is queued, so a missing wait
// between two streams does not show.

#include "tests/device/driver/Driver.h"

#include <cstring>

namespace device {
namespace {

uint8_t *range(Driver &d, uint64_t address, size_t bytes) {
  return d.memory.find(address, bytes, Status::InvalidValue);
}

void checkHostAddress(const void *address) {
  if (!address || uint64_t(address) >= GlobalMemory::base)
    fail(Status::InvalidValue, address, " is no host address");
}

void copyOnDevices(Driver &d, uint64_t to, uint64_t from, size_t bytes) {
  if (!bytes)
    return;
  if (to != from && to < from + bytes && from < to + bytes)
    fail(Status::InvalidValue, "a copy's source and destination overlap");
  std::memmove(range(d, to, bytes), range(d, from, bytes), bytes);
}

} // namespace

Stream &Driver::streamAt(const Stream *handle) {
  // The default streams were made first.
  Stream &stream = uintptr_t(handle) <= 2
                       ? *std::next(streams.begin(), current().ordinal)
                       : streams.at(handle);
  stream.context->check();
  return stream;
}

DRIVER_API cuMemGetInfo_v2(size_t *free, size_t *total) {
  return enter([&](Driver &d) {
    Context &context = d.current();
    uint64_t used = d.memory.usedBy(context.ordinal);
    output(total) = context.memoryBytes;
    output(free) = context.memoryBytes - std::min(used, context.memoryBytes);
  });
}

DRIVER_API cuMemAlloc_v2(uint64_t *address, size_t bytes) {
  return enter([&](Driver &d) {
    Context &context = d.current();
    if (!bytes)
      fail(Status::InvalidValue, "an allocation cannot be empty");
    if (bytes > context.memoryBytes ||
        d.memory.usedBy(context.ordinal) > context.memoryBytes - bytes)
      fail(Status::OutOfMemory, "out of memory");
    output(address) = d.memory.allocate(context.ordinal, bytes);
  });
}

DRIVER_API cuMemFree_v2(uint64_t address) {
  return enter([&](Driver &d) {
    d.current();
    if (address)
      d.memory.release(address);
  });
}

DRIVER_API cuMemcpyHtoDAsync_v2(uint64_t to, const void *from, size_t bytes,
                                Stream *stream) {
  return enter([&](Driver &d) {
    d.current();
    d.streamAt(stream);
    if (!bytes)
      return;
    checkHostAddress(from);
    std::memcpy(range(d, to, bytes), from, bytes);
  });
}

DRIVER_API cuMemcpyDtoHAsync_v2(void *to, uint64_t from, size_t bytes,
                                Stream *stream) {
  return enter([&](Driver &d) {
    d.current();
    Stream &queue = d.streamAt(stream);
    if (!bytes)
      return;
    checkHostAddress(to);
    const uint8_t *data = range(d, from, bytes);
    queue.downloads.emplace_back(to, std::vector(data, data + bytes));
  });
}

DRIVER_API cuMemcpyDtoDAsync_v2(uint64_t to, uint64_t from, size_t bytes,
                                Stream *stream) {
  return enter([&](Driver &d) {
    d.current();
    d.streamAt(stream);
    copyOnDevices(d, to, from, bytes);
  });
}

DRIVER_API cuMemcpyPeerAsync(uint64_t to, Context *toContext, uint64_t from,
                             Context *fromContext, size_t bytes,
                             Stream *stream) {
  return enter([&](Driver &d) {
    d.streamAt(stream);
    for (auto [address, context] :
         {std::pair(to, toContext), std::pair(from, fromContext)}) {
      d.contextAt(context).check();
      if (bytes && range(d, address, bytes) &&
          d.memory.deviceOf(address) != context->ordinal)
        fail(Status::InvalidValue, "the memory is not in the given context");
    }
    copyOnDevices(d, to, from, bytes);
  });
}

DRIVER_API cuStreamCreate(Stream **stream, unsigned flags) {
  return enter([&](Driver &d) {
    if (flags > 1)
      fail(Status::InvalidValue, "unknown flags");
    output(stream) = &d.streams.emplace_back(Stream{&d.current()});
  });
}

DRIVER_API cuStreamSynchronize(Stream *stream) {
  return enter([&](Driver &d) {
    Stream &queue = d.streamAt(stream);
    for (auto &[to, data] : queue.downloads)
      std::memcpy(to, data.data(), data.size());
    queue.downloads.clear();
  });
}

DRIVER_API cuStreamWaitEvent(Stream *stream, Event *event, unsigned flags) {
  return enter([&](Driver &d) {
    if (flags)
      fail(Status::InvalidValue, "unknown flags");
    d.streamAt(stream);
    d.events.at(event);
  });
}

DRIVER_API cuEventCreate(Event **event, unsigned flags) {
  return enter([&](Driver &d) {
    if (flags > 7)
      fail(Status::InvalidValue, "unknown flags");
    output(event) = &d.events.emplace_back(Event{&d.current()});
  });
}

DRIVER_API cuEventRecord(Event *event, Stream *stream) {
  return enter([&](Driver &d) {
    if (d.events.at(event).context != d.streamAt(stream).context)
      fail(Status::InvalidHandle, "the event is from another context");
  });
}

DRIVER_API cuEventDestroy_v2(Event *event) {
  return enter([&](Driver &d) { d.events.destroy(event); });
}

} // namespace device
