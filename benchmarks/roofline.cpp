// The machine's limits: its rate of multiply-adds, and its bandwidth for a
// given footprint.

#include <algorithm>
#include <barrier>
#include <chrono>
#include <cstdint>
#include <thread>
#include <vector>

namespace {

#if defined(__AVX512F__)
constexpr int kVectorBytes = 64;
#elif defined(__AVX__)
constexpr int kVectorBytes = 32;
#else
constexpr int kVectorBytes = 16;
#endif
constexpr int kLanes = kVectorBytes / sizeof(float);
using Vector = float __attribute__((vector_size(kVectorBytes)));

using Clock = std::chrono::steady_clock;

// Makes the compiler compute the value, and forget what memory holds.
void use(const void *value) { asm volatile("" : : "r"(value) : "memory"); }

// The best time in which all threads do their work once. Each thread makes its
// own work, so that it is the first to touch its memory.
template <typename MakeWork>
double bestSeconds(int threads, int tries, MakeWork makeWork) {
  double best = 1e9;
  auto last = Clock::now();
  int phase = 0;
  std::barrier everyone(threads, [&]() noexcept {
    auto now = Clock::now();
    if (phase++ > 0)
      best = std::min(best, std::chrono::duration<double>(now - last).count());
    last = now;
  });
  std::vector<std::jthread> pool;
  for (int thread = 0; thread < threads; ++thread)
    pool.emplace_back([&] {
      auto work = makeWork();
      everyone.arrive_and_wait();
      for (int round = 0; round < tries; ++round) {
        work();
        everyone.arrive_and_wait();
      }
    });
  pool.clear();
  return best;
}

} // namespace

// In float32 operations per second.
extern "C" double peakRate(int threads) {
  // Enough independent chains to hide the latency of two FMA units.
  constexpr int kChains = 12, kSteps = 1 << 20;
  auto work = [] {
    Vector start[kChains + 1] = {};
    use(start);
    Vector sums[kChains], factor = start[kChains];
    std::copy_n(start, kChains, sums);
    for (int step = 0; step < kSteps; ++step)
#pragma GCC unroll 12
      for (Vector &sum : sums)
        sum = sum * factor + factor;
    std::copy_n(sums, kChains, start);
    use(start);
  };
  double seconds = bestSeconds(threads, 40, [&] { return work; });
  return 2.0 * kLanes * kChains * kSteps * threads / seconds;
}

// In bytes per second, for reading that many bytes again and again.
extern "C" double bandwidth(int threads, int64_t bytes) {
  constexpr int kStreams = 4;
  int64_t length = std::max<int64_t>(
      1, bytes / (threads * kStreams * int64_t{kVectorBytes}));
  int64_t passes = 1 + (int64_t{32} << 20) / bytes;
  double seconds = bestSeconds(threads, 24, [&] {
    return [=, data = std::vector<Vector>(kStreams * length)] {
      for (int64_t pass = 0; pass < passes; ++pass) {
        Vector total = {};
        use(data.data());
        for (int64_t i = 0; i < length; ++i)
          total += (data[i] + data[length + i]) +
                   (data[2 * length + i] + data[3 * length + i]);
        Vector kept = total;
        use(&kept);
      }
    };
  });
  return double(length * kStreams * kVectorBytes * threads * passes) / seconds;
}
