#include "runtime/core/Buffer.h"
#include "runtime/core/Machine.h"
#include "tests/cpp/Check.h"

#include <cstring>
#include <random>
#include <set>
#include <sys/resource.h>

using namespace mlarr;
using namespace mlarr::test;

constexpr int64_t kMiB = 1 << 20;
constexpr int64_t kLimit = 64 * kMiB;

static uintptr_t addressOf(const BufferRef &buffer) {
  return reinterpret_cast<uintptr_t>(buffer.data());
}

static void countsAndReusesBlocks() {
  BufferRef first = BufferRef::allocate(1000), second = first;
  uintptr_t address = addressOf(first);
  check(first == second && !first.unique() && first.bytes() == 1000);
  second = {};
  check(first.unique() && !second && allocatorStats().liveBytes == 1000);
  first = {};
  AllocatorStats stats = allocatorStats();
  check(stats.liveBytes == 0 && stats.peakBytes == 1000 &&
        stats.cachedBytes == 1024);
  check(addressOf(BufferRef::allocate(1024)) == address);
  check(BufferRef::allocate(0).data());
  releaseCachedMemory();
  check(allocatorStats().cachedBytes == 0);
}

static void callsTheDeleterOnce() {
  int memory = 0, deletions = 0;
  BufferRef buffer = BufferRef::adopt(
      &memory, 4, [](void *count) { ++*static_cast<int *>(count); },
      &deletions);
  check(buffer.data() == &memory && buffer.adopted());
  onThreads(4, [&](int) { std::vector<BufferRef> copies(1000, buffer); });
  check(deletions == 0 && buffer.unique());
  buffer = {};
  check(deletions == 1);
  check(BufferRef::adopt(&memory, 4, nullptr, nullptr).adopted());
}

static void threadsGetDisjointAlignedBlocks() {
  onThreads(4, [](int thread) {
    std::mt19937 random(thread);
    std::vector<BufferRef> held(16);
    for (int step = 0; step < 2000; ++step) {
      int slot = random() % held.size();
      char mark = thread * held.size() + slot;
      BufferRef &buffer = held[slot];
      std::string_view old(static_cast<char *>(buffer.data()), buffer.bytes());
      check(old.find_first_not_of(mark) == old.npos);
      int64_t largest = 2 << random() % 22;
      buffer = BufferRef::allocate(random() % largest);
      check(addressOf(buffer) % 64 == 0);
      std::memset(buffer.data(), mark, buffer.bytes());
    }
  });
  check(allocatorStats().liveBytes == 0);
}

static void keepsTheNewestSizesWithinTheLimit() {
  for (int64_t megabytes = 1; megabytes < 100; ++megabytes) {
    BufferRef::allocate(megabytes * kMiB);
    check(allocatorStats().cachedBytes <= kLimit);
  }
  BufferRef::allocate(8 * kMiB);
  int64_t cached = allocatorStats().cachedBytes;
  BufferRef again = BufferRef::allocate(8 * kMiB);
  check(allocatorStats().cachedBytes == cached - 8 * kMiB);
}

static void staggersLargeBlocks() {
  releaseCachedMemory();
  std::vector<BufferRef> held;
  std::set<uintptr_t> offsets;
  for (int index = 0; index < 8; ++index)
    offsets.insert(addressOf(held.emplace_back(BufferRef::allocate(4 * kMiB))) %
                   4096);
  check(offsets.size() == 8);
}

static void refusesImpossibleSizes() {
  for (int64_t bytes : {memoryCapacity() + 1, INT64_MAX})
    checkThrows(ErrorKind::Memory, std::to_string(bytes),
                [&] { BufferRef::allocate(bytes); });
  checkThrows(ErrorKind::Value, "-1", [] { BufferRef::allocate(-1); });
}

static void dropsTheCacheWhenTheSystemRefuses() {
  releaseCachedMemory();
  BufferRef::allocate(56 * kMiB);
  rlim_t mapped = std::stoll(readFile("/proc/self/statm")) * 4096;
  rlimit limit{mapped + 8 * kMiB, mapped + 8 * kMiB};
  check(setrlimit(RLIMIT_AS, &limit) == 0);
  BufferRef fits = BufferRef::allocate(40 * kMiB);
  check(allocatorStats().cachedBytes == 0);
  checkThrows(ErrorKind::Memory, "40.0 MiB",
              [] { BufferRef::allocate(40 * kMiB); });
}

static void survivesForkWhileOthersAllocate() {
  std::jthread busy([](std::stop_token stop) {
    while (!stop.stop_requested())
      BufferRef::allocate(64);
  });
  for (int round = 0; round < 50; ++round)
    inChild([] { std::_Exit(BufferRef::allocate(64) ? 0 : 1); });
}

int main() {
  setenv("MLARR_POOL_LIMIT_MB", "lots", 1);
  checkThrows(ErrorKind::Value, "MLARR_POOL_LIMIT_MB",
              [] { BufferRef::allocate(1); });
  setenv("MLARR_POOL_LIMIT_MB", std::to_string(kLimit / kMiB).c_str(), 1);
  countsAndReusesBlocks();
  callsTheDeleterOnce();
  threadsGetDisjointAlignedBlocks();
  keepsTheNewestSizesWithinTheLimit();
  staggersLargeBlocks();
  refusesImpossibleSizes();
  inChild(dropsTheCacheWhenTheSystemRefuses);
  survivesForkWhileOthersAllocate();
}
