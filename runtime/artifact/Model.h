// A loaded artifact.
#pragma once

#include "runtime/artifact/ArtifactFile.h"
#include "runtime/artifact/Manifest.h"
#include "runtime/core/Launch.h"
#include "runtime/core/Library.h"

namespace mlarr {

/// Never changes once loaded, so any number of threads may run it.
class Model {
public:
  /// Loads code only after the whole file has been checked.
  explicit Model(const std::string &path);

  const std::string &target() const { return chosenTarget; }
  const std::vector<Signature> &entries() const { return manifest.entries; }

  /// Checks the inputs against the signature of entry number `entry`, runs it,
  /// and checks its results too.
  std::vector<Result> run(size_t entry,
                          std::span<const MlarrTensor> inputs) const;

private:
  ArtifactFile file;
  Manifest manifest;
  std::string chosenTarget;
  std::shared_ptr<Library> library;
  std::vector<MlarrKernel> kernels;
};

/// A view of `result` that owns nothing.
MlarrTensor viewOf(const Result &result);

} // namespace mlarr
