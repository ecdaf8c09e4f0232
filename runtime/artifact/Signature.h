// What an entry point takes and returns, and the check of a call against it.
#pragma once

#include "dialect/rules/DType.h"
#include "runtime/include/mlarr/runtime.h"

#include <array>
#include <span>
#include <string>
#include <vector>

namespace mlarr {

/// In the order of MlarrStorage.
inline constexpr std::array<std::string_view, 3> kStorageNames = {
    "default", "csr", "row_sparse"};

struct Dimension {
  static constexpr int64_t kDynamic = -1;

  int64_t size = kDynamic;
  /// Empty unless the size is dynamic and shared by name.
  std::string name;
};

struct TensorSpec {
  std::string name;
  DType dtype;
  std::vector<Dimension> shape;
  MlarrStorage storage = MLARR_DENSE;
  DType indexType = DType::Int64;
};

struct Signature {
  std::string name;
  std::vector<TensorSpec> inputs;
  std::vector<TensorSpec> outputs;
};

/// A tensor of a call, as messages name it: "input 'x'".
struct Subject {
  std::string text() const { return role + (" '" + spec.name + "'"); }

  const char *role;
  const TensorSpec &spec;
};

/// Matches the tensors of a call to their specs, and remembers the size that
/// each name took. A wrong count, dtype or storage is a Type error, and a wrong
/// shape a Value error. It reads no elements.
class CallChecker {
public:
  /// Dense tensors may be on `device`, and all may be on the host.
  explicit CallChecker(MlarrDevice device = MLARR_HOST) : device(device) {}

  /// Starts another call.
  void reset(MlarrDevice next) {
    bindings.clear();
    device = next;
  }

  void check(const char *role, const std::vector<TensorSpec> &specs,
             std::span<const MlarrTensor> tensors);
  void check(Subject subject, const MlarrTensor &tensor);

private:
  struct Binding {
    std::string_view name;
    int64_t size;
    Subject source;
  };

  void checkShape(Subject subject, const MlarrTensor &tensor);

  MlarrDevice device;
  std::vector<Binding> bindings;
};

} // namespace mlarr
