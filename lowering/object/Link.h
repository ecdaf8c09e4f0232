// Links with lld, in this process and without touching a file system.
#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"

#include <string>

namespace mlarr {

/// Returns the bytes of a shared object, which depend on the arguments alone.
/// It holds what `objects` use of `routines`, an object file that needs no
/// library. `mathLibrary` is the path of SLEEF. Throws `Error` on failure, as
/// when an object needs a symbol that neither SLEEF nor the C library has. Any
/// thread may call this.
std::string linkSharedObject(llvm::ArrayRef<std::string> objects,
                             llvm::StringRef routines,
                             llvm::StringRef mathLibrary);

} // namespace mlarr
