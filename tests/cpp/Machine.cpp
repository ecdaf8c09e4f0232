#include "runtime/core/Machine.h"
#include "runtime/core/Cpu.h"
#include "tests/cpp/Check.h"

using namespace mlarr;
using namespace mlarr::test;

static CgroupLimits
limitsOf(std::string_view membership,
         std::initializer_list<std::pair<const char *, const char *>> files) {
  TemporaryFolder folder;
  writeFile(folder.path / "membership", membership);
  for (auto [name, text] : files)
    writeFile(folder.path / name, text);
  return readCgroupLimits(folder.path / "membership", folder.path);
}

static void readsCgroups() {
  CgroupLimits nested = limitsOf("0::/a/b\n", {{"a/b/cpu.max", "max 100000\n"},
                                               {"a/cpu.max", "250000 100000\n"},
                                               {"a/b/memory.max", "9000\n"},
                                               {"memory.max", "5000\n"},
                                               {"a/memory.swap.max", "0\n"}});
  check(nested.cpus == 3 && nested.memoryBytes == 5000 &&
        nested.swapBytes == 0);

  CgroupLimits old = limitsOf("5:memory:/job\n3:cpu,cpuacct:/job\n",
                              {{"cpu,cpuacct/job/cpu.cfs_quota_us", "-1\n"},
                               {"cpu,cpuacct/job/cpu.cfs_period_us", "100\n"},
                               {"cpu,cpuacct/cpu.cfs_quota_us", "200\n"},
                               {"cpu,cpuacct/cpu.cfs_period_us", "100\n"},
                               {"memory/job/memory.limit_in_bytes", "7000\n"}});
  check(old.cpus == 2 && old.memoryBytes == 7000 && !old.swapBytes);

  CgroupLimits none = limitsOf("0::/\n", {{"memory.max", "max\n"}});
  check(!none.cpus && !none.memoryBytes);
}

static void choosesTheCpuTarget() {
  unsetenv("MLARR_CPU");
  check(hostSupports("x86-64-v2") && !hostSupports("aarch64"));
  check(hostSupports("x86-64-v3") == !!__builtin_cpu_supports("x86-64-v3"));
  check(hostSupports("x86-64-v4") == !!__builtin_cpu_supports("x86-64-v4"));
  if (hostTarget() != "x86-64-v4") {
    setenv("MLARR_CPU", "x86-64-v4", 1);
    checkThrows(ErrorKind::Value, "at most", hostTarget);
  }
  setenv("MLARR_CPU", "x86-64-v2", 1);
  check(hostTarget() == "x86-64-v2" && !hostSupports("x86-64-v3"));
  setenv("MLARR_CPU", "avx2", 1);
  checkThrows(ErrorKind::Value, "got 'avx2'", hostTarget);
}

int main() {
  readsCgroups();
  choosesTheCpuTarget();
}
