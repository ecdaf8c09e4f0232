// An owned file descriptor.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <sys/stat.h>
#include <utility>

namespace mlarr {

/// Failures are return values, with the reason in errno.
class File {
public:
  /// Takes the result of `open` or the like, which may be -1.
  explicit File(int descriptor = -1) : handle(descriptor) {}
  File(File &&other) noexcept : handle(std::exchange(other.handle, -1)) {}
  ~File();

  explicit operator bool() const { return handle >= 0; }
  int descriptor() const { return handle; }

  std::optional<struct stat> status() const;
  /// Exactly `count` bytes from the current position.
  std::optional<std::string> read(size_t count) const;
  bool write(std::string_view bytes) const;

private:
  int handle;
};

/// The text for errno.
std::string systemErrorText();

} // namespace mlarr
