#include "runtime/core/Launch.h"
#include "runtime/core/Counters.h"
#include "runtime/core/ThreadPool.h"
#include "tests/cpp/Check.h"

#include <algorithm>

using namespace mlarr;
using namespace mlarr::test;

constexpr auto kInt64 = static_cast<int64_t>(DType::Int64);

static int64_t *makeResult(MlarrServices *services, int64_t index, int64_t rank,
                           const int64_t *shape) {
  return static_cast<int64_t *>(
      services->result(services, index, kInt64, rank, shape));
}

static int64_t *valuesOf(const Result &result) {
  return static_cast<int64_t *>(result.buffer.data());
}

static void run(MlarrKernel kernel, const Shape &sizes = {}) {
  std::vector<Result> results;
  launch(kernel, nullptr, sizes.data(), results);
}

/// Result 1 is the scalar sizes[0], and result 0 the doubled vector argument.
static void doubleAndEcho(MlarrServices *services, const MlarrArgument *tensors,
                          const int64_t *sizes) {
  *makeResult(services, 1, 0, nullptr) = sizes[0];
  int64_t *doubled = makeResult(services, 0, 1, tensors[0].shape);
  for (int64_t index = 0; index < tensors[0].shape[0]; ++index)
    doubled[index] = 2 * static_cast<const int64_t *>(tensors[0].data)[index];
}

static void returnsResults() {
  int64_t values[] = {1, 2, 3}, length = 3, size = 9;
  MlarrArgument argument{values, &length};
  std::vector<Result> results(5);
  launch(doubleAndEcho, &argument, &size, results);
  check(results.size() == 2 && counters().launches == 1);
  check(results[0].shape == Shape{3} && results[0].dtype == DType::Int64);
  check(valuesOf(results[0])[2] == 6 && results[0].buffer.bytes() == 24);
  check(results[1].shape.empty() && *valuesOf(results[1]) == 9);

  launch(doubleAndEcho, &argument, &size, results, values);
  check(values[2] == 6 && !results[0].buffer && results[0].shape == Shape{3});
  check(*valuesOf(results[1]) == 9);
}

/// Releases the temporary sizes[0] of three, then fails while it holds the
/// rest.
static void failHoldingMemory(MlarrServices *services, const MlarrArgument *,
                              const int64_t *sizes) {
  int64_t length = 1000, values[] = {-7, 3};
  void *temporaries[3];
  for (void *&memory : temporaries)
    memory = services->allocate(services, 4, 1, &length);
  services->release(services, temporaries[sizes[0]]);
  makeResult(services, 0, 1, &length);
  services->fail(services, static_cast<int64_t>(ErrorKind::Index),
                 "index {} is outside {} {}", 2, values);
  check(false);
}

static void failureFreesTheCallsMemory() {
  std::vector<Result> results;
  for (int64_t released : {0, 1, 2}) {
    checkThrows(ErrorKind::Index, "index -7 is outside 3 {}", [&] {
      launch(failHoldingMemory, nullptr, &released, results);
    });
    check(results.empty() && allocatorStats().liveBytes == 0);
  }
}

static void refusesImpossibleSizes() {
  MlarrKernel temporary = [](MlarrServices *services, const MlarrArgument *,
                             const int64_t *sizes) {
    services->allocate(services, 8, 2, sizes);
  };
  MlarrKernel result = [](MlarrServices *services, const MlarrArgument *,
                          const int64_t *sizes) {
    makeResult(services, 0, 2, sizes);
  };
  for (MlarrKernel kernel : {temporary, result}) {
    checkThrows(ErrorKind::Value, "(2, -1)", [&] { run(kernel, {2, -1}); });
    checkThrows(ErrorKind::Memory, "too large",
                [&] { run(kernel, {INT64_MAX, 2}); });
    checkThrows(ErrorKind::Memory, "cannot allocate",
                [&] { run(kernel, {1 << 28, 1 << 28}); });
  }
}

/// Counts up to sizes[0] by way of scratch memory, with grain sizes[1] and
/// sizes[2] bytes of scratch.
static void countThroughScratch(MlarrServices *services, const MlarrArgument *,
                                const int64_t *sizes) {
  MlarrTask task = [](MlarrServices *services, void *output, int64_t begin,
                      int64_t end) {
    auto *scratch = static_cast<int64_t *>(services->scratch(services));
    check(reinterpret_cast<uintptr_t>(scratch) % 64 == 0);
    for (int64_t index = begin; index < end; ++index) {
      std::fill_n(scratch, 9, index);
      if (index == begin)
        std::this_thread::yield();
      static_cast<int64_t *>(output)[index] = std::min(scratch[0], scratch[8]);
    }
  };
  services->parallelFor(services, task, makeResult(services, 0, 1, sizes),
                        sizes[0], sizes[1], sizes[2]);
}

static void tasksHavePrivateScratch(int) {
  std::vector<Result> results;
  for (int64_t count : {0, 5, 16, 17, 5000}) {
    launch(countThroughScratch, nullptr, Shape{count, 16, 72}.data(), results);
    for (int64_t index = 0; index < count; ++index)
      check(valuesOf(results[0])[index] == index);
  }
}

static void failedScratchFreesThePool() {
  checkThrows(ErrorKind::Memory, "",
              [] { run(countThroughScratch, {100, 1, INT64_MAX}); });
  check(Team(100, 1).size() == 4 && allocatorStats().liveBytes == 0);
}

static void servesRoutines() {
  MlarrKernel increment = [](MlarrServices *services, const MlarrArgument *,
                             const int64_t *) {
    ++*static_cast<int *>(services->routine(services, "dgesv"));
  };
  checkThrows(ErrorKind::Runtime, "'dgesv'", [&] { run(increment); });
  int older = 0, newer = 0;
  registerRoutine("dgesv", &older);
  registerRoutine("dgesv", &newer);
  registerRoutine("sgesv", &older);
  run(increment);
  check(older == 0 && newer == 1);
}

int main() {
  setThreadCount(4);
  returnsResults();
  failureFreesTheCallsMemory();
  refusesImpossibleSizes();
  tasksHavePrivateScratch(0);
  onThreads(4, tasksHavePrivateScratch);
  failedScratchFreesThePool();
  servesRoutines();
}
