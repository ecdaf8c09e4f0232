// Times launches while a profile listens.
#pragma once

#include "runtime/python/Devices.h"

namespace mlarr::python {

/// Guarded by the GIL.
inline bool isProfiling = false;

/// Nanoseconds of Python's monotonic clock, once `device` has done its work.
int64_t finishedAt(DeviceId device);

/// While it lives, collects the steps that instrumented kernels mark on this
/// thread.
class MarkedSteps {
public:
  MarkedSteps();
  MarkedSteps(const MarkedSteps &) = delete;
  ~MarkedSteps();

  /// Each label with its time. The kernel must still be loaded.
  nb::list toPython() const;

private:
  static void mark(const char *label);

  MarkedSteps *outer;
  std::vector<std::pair<const char *, int64_t>> marks;
};

} // namespace mlarr::python
