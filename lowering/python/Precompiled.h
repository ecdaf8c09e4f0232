#pragma once

#include <string_view>

namespace mlarr {

/// An object file with the routines of products and sorts, each in a section of
/// its own; empty for an unknown target. mlarr-precompile writes the definition
/// during the build.
std::string_view precompiledRoutines(std::string_view target);

} // namespace mlarr
