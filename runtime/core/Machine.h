// How much of the machine this process may use.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace mlarr {

/// The CPUs of the affinity mask, or the cgroup's quota if that is smaller.
int availableCpus();

/// RAM plus swap in bytes, each capped by the cgroup's limit.
int64_t memoryCapacity();

struct CgroupLimits {
  std::optional<int64_t> cpus;
  std::optional<int64_t> memoryBytes;
  std::optional<int64_t> swapBytes;
};

/// The tightest limits among the process's cgroups and their ancestors, in
/// either version of the hierarchy.
CgroupLimits
readCgroupLimits(const std::string &membership = "/proc/self/cgroup",
                 const std::string &mount = "/sys/fs/cgroup");

} // namespace mlarr
