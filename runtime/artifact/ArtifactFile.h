// The container of an artifact. See docs/artifact-format.md.
#pragma once

#include "dialect/rules/Error.h"

#include <memory>
#include <span>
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

  /// New contents for a part of `data()`.
  struct Patch {
    std::string_view part;
    const void *contents;
  };
  /// Atomically writes a copy with the patches, which follow one another.
  void saveAs(const std::string &path, std::span<const Patch> patches) const;

private:
  std::shared_ptr<void> mapping;
  std::string_view manifestBytes;
  std::string_view dataBytes;
};

} // namespace mlarr
