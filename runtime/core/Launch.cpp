#include "runtime/core/Launch.h"

#include "dialect/rules/Error.h"
#include "runtime/core/Arena.h"
#include "runtime/core/Counters.h"
#include "runtime/core/Lapack.h"
#include "runtime/core/ThreadPool.h"
#include "runtime/gpu/GpuCode.h"

#include <algorithm>
#include <chrono>
#include <csetjmp>
#include <exception>

namespace mlarr {
namespace {

/// Routines form a list that only grows, so readers take no lock.
struct Routine {
  std::string name;
  void *address;
  const Routine *next;
};
std::atomic<const Routine *> newestRoutine;

thread_local void *taskScratch;

using Clock = std::chrono::steady_clock;
std::atomic<void (*)()> interruptCheck;
constexpr auto kCheckInterval = std::chrono::milliseconds(100);
/// A loop runs in rounds, with a check between them. Most fit in the first, and
/// later ones are sized by the time that it took.
constexpr int64_t kGrainsPerThreadInFirstRound = 512;
/// Serial code is checked once for this many services that it calls.
constexpr uint32_t kServicesPerCheck = 1024;

/// One run of a kernel, which sees only the base class.
struct Call : MlarrServices {
  Call(std::vector<Result> &results, void *firstResultMemory, Arena *arena);
  ~Call() {
    while (temporaries)
      releaseTemporary(temporaries->payload());
  }

  void *allocateTemporary(int64_t itemSize, int64_t rank,
                          const int64_t *shape) {
    countService();
    int64_t bytes = checkedByteSize(itemSize, {shape, shape + rank});
    if (void *memory = arena ? arena->allocate(bytes) : nullptr)
      return memory;
    Block *block = allocateBlock(bytes);
    block->previous = nullptr;
    block->next = temporaries;
    if (temporaries)
      temporaries->previous = block;
    temporaries = block;
    return block->payload();
  }

  void releaseTemporary(void *memory) {
    if (arena && arena->release(memory))
      return;
    Block *block = Block::owning(memory);
    (block->previous ? block->previous->next : temporaries) = block->next;
    if (block->next)
      block->next->previous = block->previous;
    releaseBlock(block);
  }

  void *allocateResult(int64_t index, int64_t dtype, int64_t rank,
                       const int64_t *shape) {
    if (index < 0 || dtype < 0 || dtype >= kDTypeCount || rank < 0)
      throw Error(ErrorKind::Runtime, "a kernel asked for a malformed result");
    while (std::ssize(results) <= index)
      results.emplace_back();
    Result &made = results[index];
    made.dtype = static_cast<DType>(dtype);
    made.shape.assign(shape, shape + rank);
    int64_t bytes = checkedByteSize(itemSize(made.dtype), made.shape);
    if (index == 0 && firstResultMemory)
      return firstResultMemory;
    made.buffer = BufferRef::allocate(bytes, device);
    return made.buffer.data();
  }

  void runLoop(MlarrTask task, void *environment, int64_t count, int64_t grain,
               int64_t scratchBytes);
  void runRound(MlarrTask task, void *environment, int64_t first, int64_t count,
                int64_t grain, int64_t scratchBytes);
  void checkInterrupt();
  void countService() {
    if (++servicesCalled % kServicesPerCheck == 0)
      checkInterrupt();
  }

  [[noreturn]] void raise(int64_t kind, const char *message, int64_t count,
                          const int64_t *values);

  void *findRoutine(const char *name) {
    for (const Routine *known = newestRoutine; known; known = known->next)
      if (known->name == name)
        return known->address;
    if (void *address = findLapackRoutine(name)) {
      registerRoutine(name, address);
      return address;
    }
    throw Error(ErrorKind::Runtime, "the kernel needs the library routine '" +
                                        std::string(name) +
                                        "', which is not registered");
  }

  std::vector<Result> &results;
  void *firstResultMemory;
  Arena *arena;
  DeviceId device = kHost;
  Block *temporaries = nullptr;
  Clock::time_point lastCheck;
  uint32_t servicesCalled = 0;
  std::exception_ptr error;
  std::jmp_buf exit;
};

/// A run whose `allocate` and `result` give memory of a GPU.
struct GpuCall : Call {
  GpuCall(Gpu &gpu, GpuCode &code, std::vector<Result> &results,
          void *firstResultMemory);

  void *allocateOnGpu(int64_t itemSize, int64_t rank, const int64_t *shape) {
    countService();
    // Each needs an address of its own, by which it is released.
    int64_t bytes =
        std::max<int64_t>(checkedByteSize(itemSize, {shape, shape + rank}), 1);
    return onGpu.emplace_back(BufferRef::allocate(bytes, device)).data();
  }

  void releaseAnywhere(void *memory) {
    auto found = std::ranges::find(onGpu, memory, &BufferRef::data);
    if (found == onGpu.end())
      return releaseTemporary(memory);
    std::swap(*found, onGpu.back());
    onGpu.pop_back();
  }

  void launchFunction(const char *module, const char *name,
                      const int64_t *sizes, void **parameters) {
    countService();
    code.launch(gpu, module, name, sizes, parameters);
  }

  void copyMemory(void *to, const void *from, int64_t bytes,
                  int64_t direction) {
    if (bytes < 0 || direction < 0 || direction > MLARR_DEVICE_TO_HOST)
      throw Error(ErrorKind::Runtime, "a kernel asked for a malformed copy");
    gpu.copy(to, from, bytes, static_cast<MlarrCopyDirection>(direction));
  }

  Gpu &gpu;
  GpuCode &code;
  std::vector<BufferRef> onGpu;
};

void Call::runLoop(MlarrTask task, void *environment, int64_t count,
                   int64_t grain, int64_t scratchBytes) {
  countService();
  if (count <= 0)
    return;
  if (count <= grain && scratchBytes == 0)
    return task(this, environment, 0, count);

  grain = std::max<int64_t>(grain, 1);
  double grains = kGrainsPerThreadInFirstRound * threadCount();
  for (int64_t first = 0, size; first < count; first += size) {
    bool isLast = grains * grain >= count - first;
    size = isLast ? count - first : int64_t(grains) * grain;
    checkInterrupt();
    Clock::time_point start = isLast ? Clock::time_point() : Clock::now();
    runRound(task, environment, first, size, grain, scratchBytes);
    if (!isLast)
      grains =
          std::max<double>(grains * std::min(64.0, 1.0 * kCheckInterval /
                                                       (Clock::now() - start)),
                           4 * threadCount());
  }
}

void Call::checkInterrupt() {
  void (*check)() = interruptCheck.load(std::memory_order_relaxed);
  if (!check || firstResultMemory)
    return;
  Clock::time_point now = Clock::now();
  if (lastCheck == Clock::time_point()) {
    lastCheck = now;
  } else if (now - lastCheck >= kCheckInterval) {
    lastCheck = now;
    check();
  }
}

void Call::runRound(MlarrTask task, void *environment, int64_t first,
                    int64_t count, int64_t grain, int64_t scratchBytes) {
  // A task cannot fail, so all scratch memory is taken before any of them runs.
  Team team(count, grain);
  int64_t stride = 0;
  BufferRef memory;
  if (scratchBytes != 0) {
    int64_t lines = scratchBytes / kAlignment + (scratchBytes % kAlignment > 0);
    memory = BufferRef::allocate(
        checkedByteSize(kAlignment, Shape{team.size(), lines}));
    stride = lines * kAlignment;
  }
  auto runRange = [&](int thread, int64_t begin, int64_t end) {
    taskScratch = static_cast<char *>(memory.data()) + thread * stride;
    task(this, environment, first + begin, first + end);
  };
  team.run(
      [](void *context, int thread, int64_t begin, int64_t end) {
        (*static_cast<decltype(runRange) *>(context))(thread, begin, end);
      },
      &runRange);
}

void Call::raise(int64_t kind, const char *message, int64_t count,
                 const int64_t *values) {
  std::string text = message;
  size_t hole = 0;
  for (int64_t index = 0;
       index < count && (hole = text.find("{}", hole)) != text.npos; ++index)
    text.replace(hole, 2, std::to_string(values[index]));
  bool known = kind >= 0 && kind <= static_cast<int64_t>(ErrorKind::LinAlg);
  throw Error(known ? static_cast<ErrorKind>(kind) : ErrorKind::Runtime, text);
}

/// Adapts a method of Call to the kernel ABI. Kernels have no unwind tables, so
/// an exception is caught here, and the jump skips only the kernel's frames.
template <auto Method, typename Self = Call, typename... Arguments>
auto service(MlarrServices *services, Arguments... arguments)
    -> std::invoke_result_t<decltype(Method), Self, Arguments...> {
  Self &call = *static_cast<Self *>(services);
  try {
    return (call.*Method)(arguments...);
  } catch (const std::bad_alloc &) {
    call.error =
        std::make_exception_ptr(Error(ErrorKind::Memory, "out of memory"));
  } catch (const std::exception &) {
    call.error = std::current_exception();
  }
  std::longjmp(call.exit, 1);
}

Call::Call(std::vector<Result> &results, void *firstResultMemory, Arena *arena)
    : MlarrServices{.allocate = service<&Call::allocateTemporary>,
                    .release = service<&Call::releaseTemporary>,
                    .result = service<&Call::allocateResult>,
                    .parallelFor = service<&Call::runLoop>,
                    .scratch = [](MlarrServices *) { return taskScratch; },
                    .fail = service<&Call::raise>,
                    .routine = service<&Call::findRoutine>,
                    .launch = nullptr,
                    .copy = nullptr,
                    .allocateHost = service<&Call::allocateTemporary>},
      results(results), firstResultMemory(firstResultMemory), arena(arena) {}

GpuCall::GpuCall(Gpu &gpu, GpuCode &code, std::vector<Result> &results,
                 void *firstResultMemory)
    : Call(results, firstResultMemory, nullptr), gpu(gpu), code(code) {
  device = gpu.device;
  allocate = service<&GpuCall::allocateOnGpu, GpuCall>;
  release = service<&GpuCall::releaseAnywhere, GpuCall>;
  launch = service<&GpuCall::launchFunction, GpuCall>;
  copy = service<&GpuCall::copyMemory, GpuCall>;
}

/// Apart from `run`, because a jump leaves the changed locals of the
/// function that called setjmp indeterminate.
[[gnu::noinline]] void enter(Call &call, MlarrKernel kernel,
                             const MlarrArgument *tensors,
                             const int64_t *sizes) {
  if (setjmp(call.exit) == 0)
    kernel(&call, tensors, sizes);
}

void run(Call &call, MlarrKernel kernel, const MlarrArgument *tensors,
         const int64_t *sizes) {
  counters().launches.fetch_add(1, std::memory_order_relaxed);
  call.results.clear();
  enter(call, kernel, tensors, sizes);
  if (call.error) [[unlikely]] {
    call.results.clear();
    std::rethrow_exception(call.error);
  }
}

} // namespace

void launch(MlarrKernel kernel, const MlarrArgument *tensors,
            const int64_t *sizes, std::vector<Result> &results,
            void *firstResultMemory, Arena *arena) {
  Call call(results, firstResultMemory, arena);
  run(call, kernel, tensors, sizes);
}

void launchOnGpu(Gpu &gpu, GpuCode &code, MlarrKernel kernel,
                 const MlarrArgument *tensors, const int64_t *sizes,
                 std::vector<Result> &results, void *firstResultMemory) {
  Gpu::Current current(gpu);
  GpuCall call(gpu, code, results, firstResultMemory);
  run(call, kernel, tensors, sizes);
}

void setInterruptCheck(void (*check)()) { interruptCheck = check; }

void registerRoutine(std::string name, void *address) {
  auto *routine = new Routine{std::move(name), address, newestRoutine};
  while (!newestRoutine.compare_exchange_weak(routine->next, routine)) {
  }
}

} // namespace mlarr
