// Compiled kernels on disk, shared between processes. A cache that is damaged
// or unusable only costs speed; just a malformed key or setting is an error.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace mlarr {

/// MLARR_CACHE_DIR, or else mlarr/kernels in the user's cache folder. Empty if
/// the user has no home.
std::string cacheDirectory();

/// `key` is a hexadecimal digest of everything that the kernel depends on.
std::optional<std::string> readCachedKernel(std::string_view key);
void writeCachedKernel(std::string_view key, std::string_view bytes);

} // namespace mlarr
