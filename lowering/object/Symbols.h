#pragma once

#include "llvm/ADT/StringSet.h"

namespace mlarr {

/// The names that an object file offers to the linker, and those that it needs.
struct Symbols {
  llvm::StringSet<> defined, undefined;
};

/// No bytes have no symbols. Throws `Error` for bytes that are no object file.
Symbols symbolsOf(llvm::StringRef object);

} // namespace mlarr
