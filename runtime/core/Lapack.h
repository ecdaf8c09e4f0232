// Loads LAPACK when a kernel first asks for one of its routines.
#pragma once

#include <string>

namespace mlarr {

/// Where the library of scipy-openblas64 lies. Without a folder, the dynamic
/// linker searches for it.
void setLapackFolder(std::string folder);

/// The routine `name`, such as "dgetrf", or null if LAPACK has none. Throws an
/// Error if the library cannot be loaded.
void *findLapackRoutine(const std::string &name);

} // namespace mlarr
