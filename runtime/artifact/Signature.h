// What an entry point takes and returns, and the check of a call against it.
#pragma once

#include "dialect/rules/DType.h"
#include "runtime/include/mlarr/runtime.h"

#include <span>
#include <string>
#include <vector>

namespace mlarr {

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
};

struct Signature {
  std::string name;
  std::vector<TensorSpec> inputs;
  std::vector<TensorSpec> outputs;
};

/// Matches the tensors of one call to a signature, and remembers the size that
/// each name took. A wrong count or dtype is a Type error, and a wrong shape a
/// Value error.
class CallChecker {
public:
  explicit CallChecker(const Signature &signature) : signature(signature) {}

  void checkInputs(std::span<const MlarrTensor> tensors) {
    check("input", signature.inputs, tensors);
  }
  void checkOutputs(std::span<const MlarrTensor> tensors) {
    check("output", signature.outputs, tensors);
  }

private:
  struct Binding {
    std::string_view name;
    int64_t size;
    const char *role;
    const TensorSpec *source;
  };

  void check(const char *role, const std::vector<TensorSpec> &specs,
             std::span<const MlarrTensor> tensors);
  void checkShape(const char *role, const TensorSpec &spec,
                  const MlarrTensor &tensor);

  const Signature &signature;
  std::vector<Binding> bindings;
};

} // namespace mlarr
