// The limit on axes. The compiler and the runtime share this header.
#pragma once

namespace mlarr {

inline constexpr int kMaxRank = 32;

} // namespace mlarr
