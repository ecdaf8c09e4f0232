#include "runtime/core/Cpu.h"

#include "dialect/rules/Error.h"
#include "runtime/core/Environment.h"

#include <algorithm>

namespace mlarr {
namespace {

constexpr int kNoLevel = -1;

#ifdef __x86_64__
constexpr char kChoices[] = "x86-64-v2, x86-64-v3 or x86-64-v4";

/// The levels of the x86-64 psABI. The builtin also checks that the operating
/// system saves the vector registers.
int hardwareLevel() {
#define HAS(feature) __builtin_cpu_supports(feature)
  if (!(HAS("cmpxchg16b") && HAS("lahf_lm") && HAS("popcnt") && HAS("sse3") &&
        HAS("ssse3") && HAS("sse4.1") && HAS("sse4.2")))
    return kNoLevel;
  if (!(HAS("avx") && HAS("avx2") && HAS("bmi") && HAS("bmi2") && HAS("f16c") &&
        HAS("fma") && HAS("lzcnt") && HAS("movbe")))
    return 0;
  if (!(HAS("avx512f") && HAS("avx512bw") && HAS("avx512cd") &&
        HAS("avx512dq") && HAS("avx512vl")))
    return 1;
  return 2;
#undef HAS
}
#else
constexpr char kChoices[] = "aarch64";

int hardwareLevel() { return 0; }
#endif

int levelOf(std::string_view target) {
  auto found = std::ranges::find(kCpuTargets, target);
  return found == kCpuTargets.end() ? kNoLevel : found - kCpuTargets.begin();
}

} // namespace

std::string_view hostTarget() {
  int best = hardwareLevel();
  if (best == kNoLevel)
    throw Error(ErrorKind::Runtime,
                "mlarr needs an x86-64-v2 CPU (SSE4.2 and POPCNT) or better");
  std::optional<std::string> wanted = textSetting("MLARR_CPU");
  if (!wanted)
    return kCpuTargets[best];
  int level = levelOf(*wanted);
  if (level == kNoLevel)
    throw Error(ErrorKind::Value, std::string("MLARR_CPU must be ") + kChoices +
                                      ", got '" + *wanted + "'");
  if (level > best)
    throw Error(ErrorKind::Value, "MLARR_CPU is " + *wanted +
                                      ", but this CPU supports at most " +
                                      std::string(kCpuTargets[best]));
  return kCpuTargets[level];
}

bool hostSupports(std::string_view target) {
  int level = levelOf(target);
  return level != kNoLevel && level <= levelOf(hostTarget());
}

} // namespace mlarr
