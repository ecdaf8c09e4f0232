// Which code this CPU can run.
#pragma once

#include <array>
#include <string_view>

namespace mlarr {

/// Each includes the ones before it.
#ifdef __x86_64__
inline constexpr std::array<std::string_view, 3> kCpuTargets = {
    "x86-64-v2", "x86-64-v3", "x86-64-v4"};
#else
inline constexpr std::array<std::string_view, 1> kCpuTargets = {"aarch64"};
#endif

/// The best target that runs here, or the lower one that MLARR_CPU names.
/// Throws if there is none, or if MLARR_CPU is unknown or too high.
std::string_view hostTarget();

/// Whether `target` is known and no higher than hostTarget().
bool hostSupports(std::string_view target);

} // namespace mlarr
