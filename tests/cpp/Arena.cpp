#include "runtime/core/Arena.h"
#include "tests/cpp/Check.h"

#include <map>
#include <random>

using namespace mlarr;
using namespace mlarr::test;

namespace {

constexpr int64_t kMegabyte = 1 << 20;

/// Allocates and releases at random, and returns the addresses in their order.
std::vector<char *> churn(Arena &arena) {
  std::mt19937 random(0);
  std::map<char *, int64_t> live;
  std::vector<char *> addresses;
  for (int step = 0; step < 2000; ++step) {
    if (live.size() > random() % 40) {
      auto victim = std::next(live.begin(), random() % live.size());
      check(arena.release(victim->first));
      live.erase(victim);
    }
    int64_t bytes = kMegabyte / 16 + random() % (20 * kMegabyte);
    char *memory = static_cast<char *>(arena.allocate(bytes));
    check(memory && reinterpret_cast<uintptr_t>(memory) % kAlignment == 0);
    auto next = live.lower_bound(memory);
    check(next == live.end() || memory + bytes <= next->first);
    check(next == live.begin() ||
          std::prev(next)->first + std::prev(next)->second <= memory);
    memory[bytes - 1] = 1;
    live[memory] = bytes;
    addresses.push_back(memory);
  }
  arena.reset();
  return addresses;
}

} // namespace

int main() {
  Arena arena;
  // Small and foreign memory is the pool's.
  check(!arena.allocate(100) && !arena.release(&arena));

  // A gap is reused for another size.
  char *first = static_cast<char *>(arena.allocate(3 * kMegabyte));
  arena.allocate(kMegabyte);
  arena.release(first);
  check(static_cast<char *>(arena.allocate(2 * kMegabyte)) < first + 4096);
  arena.reset();

  // Nothing overlaps, and a second call touches the pages of the first.
  std::vector<char *> addresses = churn(arena);
  check(churn(arena) == addresses);
  check(allocatorStats().liveBytes == 0);
}
