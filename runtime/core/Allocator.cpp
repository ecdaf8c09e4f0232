#include "runtime/core/Allocator.h"

#include "dialect/rules/Error.h"
#include "runtime/core/Environment.h"
#include "runtime/core/FreeLists.h"
#include "runtime/core/Machine.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <new>
#include <pthread.h>
#include <sys/mman.h>

namespace mlarr {
namespace {

static_assert(sizeof(Block) == kAlignment);

constexpr int64_t kPage = 4 << 10;
constexpr int64_t kHugePage = 2 << 20;
constexpr int64_t kSmallestMapping = 128 << 10;
/// In place of the offset of a block in its mapping.
constexpr int16_t kOnHeap = -1;
constexpr int64_t kDefaultPoolLimit = int64_t{1} << 30;

int64_t roundUp(int64_t value, int64_t step) {
  return (value + step - 1) / step * step;
}

/// One more page than the payload needs, for the header and its offset.
int64_t mappingBytes(int64_t payload) {
  return roundUp(payload, kPage) + kPage;
}

char *mapPages(int64_t bytes) {
  int64_t slack = bytes >= kHugePage ? kHugePage : 0;
  void *mapping = mmap(nullptr, bytes + slack, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED)
    return nullptr;
  char *start = static_cast<char *>(mapping);
  if (slack == 0)
    return start;
  // Only aligned ranges can become huge pages.
  int64_t lead = -reinterpret_cast<uintptr_t>(start) % kHugePage;
  if (lead > 0)
    munmap(start, lead);
  munmap(start + lead + bytes, slack - lead);
  madvise(start + lead, bytes, MADV_HUGEPAGE);
  return start + lead;
}

/// Streams whose addresses agree modulo 4096 stall each other's loads and share
/// cache sets, so successive mappings start at different places in their page.
int nextOffset() {
  static std::atomic<unsigned> turn;
  return turn.fetch_add(3, std::memory_order_relaxed) % 8 * (kPage / 8);
}

void *takeFromHeap(int64_t bytes) {
  void *memory;
  return posix_memalign(&memory, kAlignment, bytes) == 0 ? memory : nullptr;
}

Block *takeFromSystem(int64_t bytes, int sizeClass, bool mayMap) {
  int64_t payload = payloadBytes(bytes, sizeClass);
  bool mapped = mayMap && payload >= kSmallestMapping;
  void *memory = mapped ? mapPages(mappingBytes(payload))
                        : takeFromHeap(sizeof(Block) + payload);
  if (!memory)
    return nullptr;
  int offset = mapped ? nextOffset() : 0;
  auto *block = new (static_cast<char *>(memory) + offset) Block{};
  block->bytes = bytes;
  block->sizeClass = sizeClass;
  block->offset = mapped ? offset : kOnHeap;
  return block;
}

void returnToSystem(Block *list) {
  while (list) {
    Block *block = list;
    list = block->next;
    if (block->offset == kOnHeap)
      std::free(block);
    else
      munmap(reinterpret_cast<char *>(block) - block->offset,
             mappingBytes(payloadBytes(block->bytes, block->sizeClass)));
  }
}

class Pool {
public:
  Pool()
      : capacity(memoryCapacity()),
        limit(megabyteSetting("MLARR_POOL_LIMIT_MB",
                              std::min(kDefaultPoolLimit, capacity / 8))) {
    pthread_atfork([] { mutex.lock(); }, [] { mutex.unlock(); },
                   [] { mutex.unlock(); });
  }

  Block *allocate(int64_t bytes) {
    if (bytes < 0 || bytes > capacity) [[unlikely]]
      refuse(bytes);
    int sizeClass = classOf(bytes);
    if (classBytes(sizeClass) > limit)
      return allocateFresh(bytes, kUnpooled);
    {
      std::lock_guard lock(mutex);
      if (Block *block = lists.take(bytes, sizeClass))
        return block;
    }
    return allocateFresh(bytes, sizeClass);
  }

  void release(Block *block) {
    Block *surplus;
    {
      std::lock_guard lock(mutex);
      surplus = lists.give(block, limit);
    }
    returnToSystem(surplus);
  }

  void dropCache() {
    std::unique_lock lock(mutex);
    Block *surplus = lists.evictDownTo(0);
    lock.unlock();
    returnToSystem(surplus);
  }

  AllocatorStats stats() {
    std::lock_guard lock(mutex);
    return lists.totals;
  }

private:
  [[noreturn, gnu::cold]] void refuse(int64_t bytes) const {
    if (bytes < 0)
      throw Error(ErrorKind::Value, "cannot allocate a negative size, got " +
                                        std::to_string(bytes) + " bytes");
    throw Error(ErrorKind::Memory,
                "cannot allocate " + describeSize(bytes) + ": " +
                    (bytes > capacity ? "this process can hold at most " +
                                            describeSize(capacity)
                                      : "out of memory"));
  }

  [[gnu::noinline]] Block *allocateFresh(int64_t bytes, int sizeClass) {
    // Linux overcommits, so a mapping may succeed that only fits without the
    // cache.
    AllocatorStats now = stats();
    if (now.liveBytes + now.cachedBytes + bytes > capacity - capacity / 8)
      dropCache();
    // With no pool, a memory checker sees each block at its exact size.
    bool mayMap = limit > 0;
    Block *block = takeFromSystem(bytes, sizeClass, mayMap);
    if (!block) {
      dropCache();
      block = takeFromSystem(bytes, kUnpooled, mayMap);
    }
    if (!block)
      refuse(bytes);
    std::lock_guard lock(mutex);
    lists.countLive(bytes);
    return block;
  }

  static inline std::mutex mutex;
  const int64_t capacity;
  const int64_t limit;
  FreeLists lists;
};

// Buffers may be released while the process exits.
static_assert(std::is_trivially_destructible_v<Pool>);

Pool &pool() {
  static Pool instance;
  return instance;
}

} // namespace

std::string describeSize(int64_t bytes) {
  bool large = bytes >> 30;
  char text[64];
  std::snprintf(text, sizeof text, "%lld bytes (%.1f %s)",
                static_cast<long long>(bytes),
                static_cast<double>(bytes) / (1 << (large ? 30 : 20)),
                large ? "GiB" : "MiB");
  return text;
}

Block *allocateBlock(int64_t bytes) { return pool().allocate(bytes); }
void releaseBlock(Block *block) noexcept { pool().release(block); }
AllocatorStats allocatorStats() { return pool().stats(); }
void releaseCachedMemory() { pool().dropCache(); }

} // namespace mlarr
