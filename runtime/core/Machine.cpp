#include "runtime/core/Machine.h"

#include <algorithm>
#include <fstream>
#include <sched.h>
#include <sys/sysinfo.h>

namespace mlarr {
namespace {

using Limit = std::optional<int64_t>;

/// Field `index` of a control file. "max" and -1 mean no limit.
Limit readLimit(const std::string &path, int index = 0) {
  std::ifstream file(path);
  int64_t value = -1;
  for (int field = 0; field <= index; ++field)
    file >> value;
  return file && value >= 0 ? Limit(value) : std::nullopt;
}

void tighten(Limit &limit, Limit other) {
  if (other)
    limit = std::min(*other, limit.value_or(*other));
}

Limit cpusOf(Limit quota, Limit period) {
  if (!quota || period.value_or(0) == 0)
    return std::nullopt;
  return (*quota + *period - 1) / *period;
}

void applyGroup(CgroupLimits &limits, const std::string &folder) {
  auto read = [&](const char *name, int index = 0) {
    return readLimit(folder + "/" + name, index);
  };
  tighten(limits.cpus, cpusOf(read("cpu.max"), read("cpu.max", 1)));
  tighten(limits.cpus,
          cpusOf(read("cpu.cfs_quota_us"), read("cpu.cfs_period_us")));
  tighten(limits.memoryBytes, read("memory.max"));
  tighten(limits.memoryBytes, read("memory.limit_in_bytes"));
  tighten(limits.swapBytes, read("memory.swap.max"));
}

} // namespace

CgroupLimits readCgroupLimits(const std::string &membership,
                              const std::string &mount) {
  CgroupLimits limits;
  std::ifstream file(membership);
  // A line is "id:controllers:/path"; version 2 names no controllers.
  for (std::string id, controllers, path;
       std::getline(file, id, ':') && std::getline(file, controllers, ':') &&
       std::getline(file, path);) {
    if (!controllers.empty() && controllers.find("cpu") == std::string::npos &&
        controllers != "memory")
      continue;
    std::string root = mount + "/" + controllers;
    for (; path.starts_with('/') && path != "/"; path.resize(path.rfind('/')))
      applyGroup(limits, root + path);
    applyGroup(limits, root);
  }
  return limits;
}

int availableCpus() {
  cpu_set_t mask;
  int64_t cpus = sched_getaffinity(0, sizeof mask, &mask) == 0
                     ? CPU_COUNT(&mask)
                     : get_nprocs();
  return std::clamp<int64_t>(readCgroupLimits().cpus.value_or(cpus), 1, cpus);
}

int64_t memoryCapacity() {
  struct sysinfo system;
  if (sysinfo(&system) != 0)
    return int64_t{1} << 47; // All of the address space.
  CgroupLimits limits = readCgroupLimits();
  tighten(limits.memoryBytes, system.totalram * system.mem_unit);
  tighten(limits.swapBytes, system.totalswap * system.mem_unit);
  return *limits.memoryBytes + *limits.swapBytes;
}

} // namespace mlarr
