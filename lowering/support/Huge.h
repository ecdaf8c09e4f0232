#pragma once

#include <cstdint>

namespace mlarr {

/// A tensor of this many elements is computed again rather than stored.
inline constexpr int64_t kHugeElements = int64_t(1) << 27;

} // namespace mlarr
