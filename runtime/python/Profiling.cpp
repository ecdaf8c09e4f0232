#include "runtime/python/Profiling.h"

#include "runtime/core/Launch.h"
#include "runtime/gpu/Gpu.h"

#include <chrono>

namespace mlarr::python {
namespace {

/// The rest of a longer run counts as one step without a label.
constexpr size_t kMostMarks = 1 << 20;

thread_local MarkedSteps *collector;

} // namespace

int64_t finishedAt(DeviceId device) {
  if (device != kHost)
    Gpu::at(device).synchronize();
  return std::chrono::nanoseconds(
             std::chrono::steady_clock::now().time_since_epoch())
      .count();
}

MarkedSteps::MarkedSteps() : outer(std::exchange(collector, this)) {
  [[maybe_unused]] static bool isRegistered =
      (registerRoutine("mlarr.mark", reinterpret_cast<void *>(mark)), true);
}

MarkedSteps::~MarkedSteps() { collector = outer; }

void MarkedSteps::mark(const char *label) {
  if (!collector || collector->marks.size() > kMostMarks)
    return;
  auto &marks = collector->marks;
  marks.emplace_back(marks.size() < kMostMarks ? label : "", finishedAt(kHost));
}

nb::list MarkedSteps::toPython() const {
  nb::list steps;
  for (auto [label, time] : marks)
    steps.append(nb::make_tuple(label, time));
  return steps;
}

} // namespace mlarr::python
