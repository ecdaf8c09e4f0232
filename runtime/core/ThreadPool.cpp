#include "runtime/core/ThreadPool.h"

#include "dialect/rules/Error.h"
#include "runtime/core/Environment.h"
#include "runtime/core/Machine.h"
#include "runtime/core/Workers.h"

#include <algorithm>
#include <atomic>
#include <pthread.h>

namespace mlarr {
namespace {

/// Zero until it is first needed.
std::atomic<int> chosenCount;

/// Held by the team that uses `sharedWorkers`.
std::atomic<bool> poolTaken;

/// Not destroyed at exit, when another thread may still be in a loop.
Workers *sharedWorkers;

/// The child of a fork has none of the parent's threads to join, so it abandons
/// their state.
[[maybe_unused]] const int forkHandler = pthread_atfork(nullptr, nullptr, [] {
  sharedWorkers = nullptr;
  poolTaken = false;
});

} // namespace

int threadCount() {
  if (chosenCount.load(std::memory_order_relaxed) == 0) {
    auto setting = integerSetting("MLARR_NUM_THREADS", 1, kMaxThreads);
    int unset = 0;
    chosenCount.compare_exchange_strong(
        unset, setting ? *setting : std::min(availableCpus(), kMaxThreads));
  }
  return chosenCount.load(std::memory_order_relaxed);
}

void setThreadCount(int count) {
  if (count < 1 || count > kMaxThreads)
    throw Error(ErrorKind::Value, "the number of threads must be from 1 to " +
                                      std::to_string(kMaxThreads) + ", got " +
                                      std::to_string(count));
  chosenCount = count;
}

Team::Team(int64_t count, int64_t grain)
    : count(count), grain(std::max<int64_t>(grain, 1)) {
  if (count <= this->grain)
    return;
  int threads = threadCount();
  if (threads == 1 || poolTaken.exchange(true, std::memory_order_acquire))
    return;
  if (!sharedWorkers || sharedWorkers->teamSize() != threads) {
    delete sharedWorkers;
    sharedWorkers = nullptr;
    try {
      sharedWorkers = new Workers(threads);
    } catch (const std::bad_alloc &) {
      poolTaken.store(false, std::memory_order_release);
      return;
    }
  }
  workers = sharedWorkers;
}

Team::~Team() {
  if (workers)
    poolTaken.store(false, std::memory_order_release);
}

int Team::size() const { return workers ? workers->teamSize() : 1; }

void Team::run(LoopBody body, void *context) {
  if (workers)
    workers->run(body, context, count, grain);
  else if (count > 0)
    body(context, 0, 0, count);
}

} // namespace mlarr
