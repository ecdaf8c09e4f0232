// A loaded artifact.
#pragma once

#include "runtime/artifact/ArtifactFile.h"
#include "runtime/artifact/Manifest.h"
#include "runtime/artifact/State.h"
#include "runtime/core/Library.h"

namespace mlarr {

/// Any number of threads may use it at once.
class Model {
public:
  /// Loads code only after the whole file has been checked. `device` is open.
  Model(const std::string &path, DeviceId device);

  const std::string &target(size_t entry) const {
    return programs[entry].code->target;
  }

  /// Checks the inputs against the signature of entry number `entry`, runs it,
  /// and checks its results too. Only then do `outputs` and the state change.
  void run(size_t entry, std::span<const MlarrTensor> inputs,
           std::span<MlarrTensor> outputs);

  void save(const std::string &path) const;

  const DeviceId device;
  const ArtifactFile file;
  const Manifest manifest;
  State state;

private:
  struct Program {
    const Manifest::Code *code;
    std::shared_ptr<Library> library;
    MlarrKernel kernel = nullptr;
  };

  std::vector<Program> programs;
  /// By position in the manifest. Null if no chosen code reads it.
  std::vector<BufferRef> weights;
};

} // namespace mlarr
