#include "runtime/core/Workers.h"

#include <algorithm>
#include <chrono>
#include <csignal>
#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace mlarr {
namespace {

using namespace std::chrono_literals;

constexpr int64_t kChunksPerThread = 64;

/// Long enough to bridge the Python between two ops.
constexpr auto kWorkerSpin = 500us;
/// Longer than most tasks, since waking up takes as long as a short one.
constexpr auto kCallerSpin = 2ms;

void sleepWhileEqual(std::atomic<uint32_t> &word, uint32_t value) {
  syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, value, nullptr, nullptr, 0);
}

void wake(std::atomic<uint32_t> &word, int count) {
  syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, count, nullptr, nullptr, 0);
}

void relax() {
#ifdef __x86_64__
  __builtin_ia32_pause();
#else
  asm volatile("yield");
#endif
}

/// Whether `ready` came true in time. `between` runs every few microseconds.
bool spinUntil(auto ready, std::chrono::microseconds patience, auto between) {
  if (ready())
    return true;
  auto deadline = std::chrono::steady_clock::now() + patience;
  do {
    for (int spin = 0; spin < 128; ++spin) {
      relax();
      if (ready())
        return true;
    }
    between();
  } while (std::chrono::steady_clock::now() < deadline);
  return false;
}

int64_t ceilDiv(int64_t positive, int64_t divisor) {
  return (positive - 1) / divisor + 1;
}

} // namespace

Workers::Workers(int teamSize) : shares(teamSize) {
  // Threads inherit the mask, and signals belong to the application's threads.
  sigset_t blocked, previous;
  sigfillset(&blocked);
  for (int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGPROF})
    sigdelset(&blocked, fault);
  pthread_sigmask(SIG_SETMASK, &blocked, &previous);
  try {
    for (int thread = 1; thread < teamSize; ++thread)
      threads.emplace_back(&Workers::serve, this, thread);
  } catch (const std::exception &) {
    // The others take the shares of threads that could not start.
  }
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);
}

Workers::~Workers() {
  stopping = true;
  announce(teamSize());
  for (std::thread &thread : threads)
    thread.join();
}

/// Takes half of what is left. The claim depends on nothing but the value that
/// it replaces, so it holds even if a new loop began since that was read.
Workers::Chunks Workers::Share::claim(bool fromFront) {
  Chunks left = unclaimed.load(std::memory_order_relaxed);
  while (left.begin < left.end) {
    uint32_t amount = std::max<uint32_t>((left.end - left.begin) / 2, 1);
    uint32_t cut = fromFront ? left.begin + amount : left.end - amount;
    Chunks front{left.begin, cut}, back{cut, left.end};
    if (unclaimed.compare_exchange_weak(left, fromFront ? back : front,
                                        std::memory_order_acquire,
                                        std::memory_order_relaxed))
      return fromFront ? front : back;
  }
  return {};
}

void Workers::work(int thread) {
  uint32_t finished = 0;
  for (int step = 0; step < teamSize(); ++step) {
    Share &share = shares[(thread + step) % teamSize()];
    for (Chunks mine; (mine = share.claim(step == 0)).end != 0;) {
      loop.body(loop.context, thread, mine.begin * loop.chunkSize,
                mine.end == loop.chunkCount ? loop.count
                                            : mine.end * loop.chunkSize);
      finished += mine.end - mine.begin;
    }
  }
  if (finished > 0 && unfinished.fetch_sub(finished) == finished &&
      callerAsleep)
    wake(unfinished, 1);
}

void Workers::serve(int thread) {
  pthread_setname_np(pthread_self(), "mlarr-worker");
  for (uint32_t seen = epoch; !stopping; seen = epoch) {
    work(thread);
    auto announced = [&] { return epoch != seen; };
    // Yielding keeps an idle worker out of the way on a crowded machine.
    if (spinUntil(announced, kWorkerSpin, std::this_thread::yield))
      continue;
    ++sleepers;
    while (!announced())
      sleepWhileEqual(epoch, seen);
    --sleepers;
  }
}

void Workers::announce(int helpers) {
  ++epoch;
  if (sleepers > 0)
    wake(epoch, helpers);
}

void Workers::awaitCompletion() {
  if (spinUntil([&] { return unfinished == 0; }, kCallerSpin,
                std::this_thread::yield))
    return;
  callerAsleep = true;
  while (uint32_t left = unfinished)
    sleepWhileEqual(unfinished, left);
  callerAsleep = false;
}

void Workers::run(LoopBody body, void *context, int64_t count, int64_t grain) {
  int64_t chunkSize =
      grain * ceilDiv(ceilDiv(count, grain), kChunksPerThread * teamSize());
  uint32_t chunkCount = ceilDiv(count, chunkSize);
  loop = {body, context, count, chunkSize, chunkCount};
  unfinished.store(chunkCount, std::memory_order_relaxed);
  uint32_t sharers = std::min<uint32_t>(chunkCount, teamSize());
  for (uint32_t thread = 0; thread < sharers; ++thread)
    shares[thread].unclaimed.store(
        {chunkCount * thread / sharers, chunkCount * (thread + 1) / sharers},
        std::memory_order_release);
  announce(sharers - 1);
  work(0);
  awaitCompletion();
}

} // namespace mlarr
