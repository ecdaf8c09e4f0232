// The pool's threads, and how they share out a loop.
#pragma once

#include "runtime/core/ThreadPool.h"

#include <atomic>
#include <thread>
#include <vector>

namespace mlarr {

/// A loop is cut into chunks, and each thread gets an equal share of them, so
/// that it meets the same memory in successive loops. A thread claims from the
/// front of its own share and then from the back of the others'. The caller
/// waits only for claimed chunks, so a worker that gets no CPU delays nothing.
class Workers {
public:
  /// Starts `teamSize - 1` threads, or as many as the system allows.
  explicit Workers(int teamSize);
  ~Workers();

  int teamSize() const { return shares.size(); }

  /// For one caller at a time, who is thread 0.
  void run(LoopBody body, void *context, int64_t count, int64_t grain);

private:
  struct alignas(8) Chunks {
    uint32_t begin = 0;
    uint32_t end = 0;
  };
  struct alignas(64) Share {
    std::atomic<Chunks> unclaimed;
    Chunks claim(bool fromFront);
  };
  struct Loop {
    LoopBody body;
    void *context;
    int64_t count;
    int64_t chunkSize;
    uint32_t chunkCount;
  };

  void serve(int thread);
  void work(int thread);
  void announce(int helpers);
  void awaitCompletion();

  std::vector<Share> shares;
  std::vector<std::thread> threads;
  std::atomic<bool> stopping = false;

  /// Read only while holding a claim, which keeps the caller from moving on.
  alignas(64) Loop loop{};
  /// Changes with every loop; idle workers wait on it.
  alignas(64) std::atomic<uint32_t> epoch = 0;
  std::atomic<int> sleepers = 0;
  /// Chunks that have not finished; the caller waits on it.
  alignas(64) std::atomic<uint32_t> unfinished = 0;
  std::atomic<bool> callerAsleep = false;
};

} // namespace mlarr
