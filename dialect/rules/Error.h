// The one exception that shape rules and the runtime throw.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

namespace mlarr {

/// Selects the builtin exception that a Python caller sees. Compiled code
/// stores these numbers: only append.
enum class ErrorKind : int32_t {
  Runtime,
  Value,
  Type,
  Index,
  Memory,
  NotImplemented,
  LinAlg, ///< A kind of Value.
};

class Error : public std::runtime_error {
public:
  Error(ErrorKind kind, const std::string &message)
      : std::runtime_error(message), kind(kind) {}

  ErrorKind kind;
};

} // namespace mlarr
