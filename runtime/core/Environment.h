// Settings that come from environment variables. An empty one counts as unset.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace mlarr {

std::optional<std::string> textSetting(const char *name);

/// Throws a Value error unless the variable is a whole number in the range.
std::optional<int64_t> integerSetting(const char *name, int64_t lowest,
                                      int64_t highest);

/// A variable that counts MiB, in bytes.
int64_t megabyteSetting(const char *name, int64_t defaultBytes);

} // namespace mlarr
