// The process's one thread pool. Its workers start with the first parallel
// loop, and again in the child of a fork.
#pragma once

#include <cstdint>

namespace mlarr {

inline constexpr int kMaxThreads = 1024;

/// How many threads share a loop, the caller included: MLARR_NUM_THREADS, or
/// else the CPUs that the process may use.
int threadCount();

/// Takes effect at the next parallel loop.
void setThreadCount(int count);

/// Runs the iterations [begin, end). `thread` is below the team's size, and
/// differs between ranges that run at the same time. It must not throw.
using LoopBody = void (*)(void *context, int thread, int64_t begin,
                          int64_t end);

class Workers;

/// The threads that run one loop over [0, count). The team is the caller alone
/// when count <= grain or when another loop has the pool.
class Team {
public:
  Team(int64_t count, int64_t grain);
  Team(const Team &) = delete;
  Team &operator=(const Team &) = delete;
  ~Team();

  int size() const;

  /// Returns when every iteration has run. Ranges start at multiples of the
  /// grain.
  void run(LoopBody body, void *context);

private:
  int64_t count;
  int64_t grain;
  Workers *workers = nullptr;
};

/// Calls `body(begin, end)` on ranges that cover [0, count).
template <typename Body>
void parallelFor(int64_t count, int64_t grain, Body body) {
  Team(count, grain)
      .run([](void *context, int, int64_t begin,
              int64_t end) { (*static_cast<Body *>(context))(begin, end); },
           &body);
}

} // namespace mlarr
