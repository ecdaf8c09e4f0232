// The container of an artifact. See docs/artifact-format.md.
#pragma once

#include "dialect/rules/Error.h"

#include <memory>
#include <string>
#include <string_view>

namespace mlarr {

/// The system refused a file.
class FileError : public Error {
public:
  explicit FileError(int number);

  /// A value of errno.
  int number;
};

/// A `.mlarr` file, mapped read-only, whose header and checksums are right.
class ArtifactFile {
public:
  /// Throws a FileError, or a Value error for a foreign, newer or damaged file.
  explicit ArtifactFile(const std::string &path);

  std::string_view manifest() const { return manifestBytes; }
  /// The code and the weights, 64-byte aligned.
  std::string_view data() const { return dataBytes; }

private:
  std::shared_ptr<void> mapping;
  std::string_view manifestBytes;
  std::string_view dataBytes;
};

} // namespace mlarr
