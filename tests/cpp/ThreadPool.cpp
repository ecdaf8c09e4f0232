#include "runtime/core/ThreadPool.h"
#include "tests/cpp/Check.h"

#include <algorithm>
#include <atomic>
#include <latch>
#include <random>
#include <sched.h>

using namespace mlarr;
using namespace mlarr::test;

static void coversEachIterationOnce(int seed) {
  std::mt19937 random(seed);
  for (int round = 0; round < 500; ++round) {
    int64_t count = random() % 3000, grain = 1 + random() % (1 << round % 10);
    std::vector<int> visits(count);
    parallelFor(count, grain, [&](int64_t begin, int64_t end) {
      check(begin % grain == 0 && begin < end && end <= count);
      for (; begin < end; ++begin)
        ++visits[begin];
    });
    check(std::ranges::count(visits, 1) == count);
  }
}

/// Returns only if every thread of the pool takes an iteration.
static void meetAllThreads() {
  std::latch meeting(threadCount());
  parallelFor(threadCount(), 1,
              [&](int64_t, int64_t) { meeting.arrive_and_wait(); });
}

static void readsTheEnvironment() {
  for (const char *bad : {"0", "-2", "two", "4x", "99999999999999999999"}) {
    setenv("MLARR_NUM_THREADS", bad, 1);
    checkThrows(ErrorKind::Value, bad, threadCount);
  }
  setenv("MLARR_NUM_THREADS", "3", 1);
  check(threadCount() == 3);
  checkThrows(ErrorKind::Value, "got 0", [] { setThreadCount(0); });
}

static void defaultsToTheAffinityMask() {
  unsetenv("MLARR_NUM_THREADS");
  cpu_set_t mask{};
  CPU_SET(sched_getcpu(), &mask);
  check(sched_setaffinity(0, sizeof mask, &mask) == 0);
  check(threadCount() == 1);
}

static void startsThreadsOnlyWhenNeeded() {
  setThreadCount(4);
  int64_t before = countFiles("/proc/self/task");
  parallelFor(100, 100, [](int64_t begin, int64_t end) {
    check(begin == 0 && end == 100);
  });
  parallelFor(0, 1, [](int64_t, int64_t) { check(false); });
  check(countFiles("/proc/self/task") == before);
  meetAllThreads();
  check(countFiles("/proc/self/task") >= before + 3);
}

static void wakesSleepers() {
  // The naps only put the workers, and then the caller, to sleep.
  auto nap = [] { std::this_thread::sleep_for(std::chrono::milliseconds(20)); };
  nap();
  std::latch meeting(threadCount());
  std::atomic<int> finished = 0;
  parallelFor(threadCount(), 1, [&](int64_t begin, int64_t) {
    meeting.arrive_and_wait();
    if (begin > 0)
      nap();
    ++finished;
  });
  check(finished == threadCount());
}

static void handlesCountsNearTheLimit() {
  std::atomic<int64_t> total = 0;
  parallelFor(INT64_MAX, 7,
              [&](int64_t begin, int64_t end) { total += end - begin; });
  check(total == INT64_MAX);
}

static void runsASecondLoopOnItsCaller() {
  Team first(100, 1);
  check(first.size() == threadCount() && Team(100, 1).size() == 1);
  coversEachIterationOnce(0);
}

static void restartsAfterAForkInALoop() {
  Team holder(100, 1);
  inChild(meetAllThreads);
}

int main() {
  alarm(300);
  inChild(readsTheEnvironment);
  inChild(defaultsToTheAffinityMask);
  startsThreadsOnlyWhenNeeded();
  for (int threads : {1, 2, 16, 3}) {
    setThreadCount(threads);
    coversEachIterationOnce(threads);
    meetAllThreads();
  }
  wakesSleepers();
  handlesCountsNearTheLimit();
  runsASecondLoopOnItsCaller();
  onThreads(6, [](int seed) {
    setThreadCount(2 + seed % 3);
    coversEachIterationOnce(seed);
  });
  restartsAfterAForkInALoop();
}
