// Loads compiled kernels from memory.
#pragma once

#include "runtime/gpu/GpuCode.h"
#include "runtime/include/mlarr/kernel_abi.h"

#include <memory>
#include <string_view>

namespace mlarr {

/// A loaded shared object. Its kernels are valid for as long as it lives.
class Library {
public:
  /// Copies the bytes. Throws a Runtime error if the system cannot load them.
  static std::shared_ptr<Library> load(std::string_view sharedObjectBytes);

  Library(const Library &) = delete;
  Library &operator=(const Library &) = delete;
  ~Library();

  /// The entry point of the public function `function`, or null.
  MlarrKernel find(std::string_view function) const;

  GpuCode gpuCode;

private:
  explicit Library(void *handle) : handle(handle) {}

  void *handle;
};

} // namespace mlarr
