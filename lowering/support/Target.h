#pragma once

#include "llvm/ADT/StringRef.h"

#include <optional>

namespace mlarr {

/// What code generation needs to know about a CPU.
struct Target {
  /// An x86-64 level, as LLVM names it, or "aarch64" for ARMv8 with NEON.
  llvm::StringRef name;
  int vectorBits;
  int vectorRegisters;
  bool hasFma;
  bool hasF16c;

  bool isArm() const { return name == "aarch64"; }
  /// How many elements of this width fill one vector register.
  int lanes(unsigned elementBits) const { return vectorBits / elementBits; }
};

inline constexpr Target kTargets[] = {
    {"x86-64-v2", 128, 16, false, false},
    {"x86-64-v3", 256, 16, true, true},
    {"x86-64-v4", 512, 32, true, true},
    {"aarch64", 128, 32, true, true},
};

inline std::optional<Target> targetNamed(llvm::StringRef name) {
  for (const Target &target : kTargets)
    if (target.name == name)
      return target;
  return std::nullopt;
}

} // namespace mlarr
