#include "runtime/core/Environment.h"

#include "dialect/rules/Error.h"

#include <charconv>
#include <cstdlib>

namespace mlarr {

std::optional<std::string> textSetting(const char *name) {
  const char *value = std::getenv(name);
  if (!value || !*value)
    return std::nullopt;
  return value;
}

std::optional<int64_t> integerSetting(const char *name, int64_t lowest,
                                      int64_t highest) {
  std::optional<std::string> text = textSetting(name);
  if (!text)
    return std::nullopt;
  int64_t value = 0;
  const char *end = text->data() + text->size();
  auto [stop, status] = std::from_chars(text->data(), end, value);
  if (status != std::errc() || stop != end || value < lowest || value > highest)
    throw Error(ErrorKind::Value,
                std::string(name) + " must be a whole number from " +
                    std::to_string(lowest) + " to " + std::to_string(highest) +
                    ", got '" + *text + "'");
  return value;
}

int64_t megabyteSetting(const char *name, int64_t defaultBytes) {
  std::optional<int64_t> megabytes = integerSetting(name, 0, 1'000'000'000);
  return megabytes ? *megabytes << 20 : defaultBytes;
}

} // namespace mlarr
