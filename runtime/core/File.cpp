#include "runtime/core/File.h"

#include <cerrno>
#include <system_error>
#include <unistd.h>

namespace mlarr {

/// Repeats `read` or `write` until all bytes are through.
template <typename Byte>
static bool transfer(auto move, int descriptor, Byte *bytes, size_t count) {
  while (count > 0) {
    ssize_t moved = move(descriptor, bytes, count);
    if (moved < 0 && errno == EINTR)
      continue;
    if (moved <= 0)
      return false;
    bytes += moved;
    count -= moved;
  }
  return true;
}

File::~File() {
  if (handle >= 0)
    close(handle);
}

std::optional<struct stat> File::status() const {
  struct stat status;
  if (handle < 0 || fstat(handle, &status) != 0)
    return std::nullopt;
  return status;
}

std::optional<std::string> File::read(size_t count) const {
  std::string bytes(count, '\0');
  if (!transfer(::read, handle, bytes.data(), count))
    return std::nullopt;
  return bytes;
}

bool File::write(std::string_view bytes) const {
  return handle >= 0 && transfer(::write, handle, bytes.data(), bytes.size());
}

std::string systemErrorText() { return std::generic_category().message(errno); }

} // namespace mlarr
