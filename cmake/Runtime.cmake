# The runtime's core, and libmlarr_runtime.so with SLEEF beside it. Nothing here needs MLIR.

set(MLARR_SLEEF "${MLARR_LIB}/libsleef.so.3" CACHE FILEPATH "SLEEF, for the runtime's CPU")

# The package's folder also serves C programs.
set(package "${MLARR_PACKAGES}/mlarr_runtime")
configure_file("${MLARR_SLEEF}" "${package}/libsleef.so.3" COPYONLY)
configure_file(runtime/include/mlarr/runtime.h "${package}/include/mlarr/runtime.h" COPYONLY)
configure_file(cmake/mlarr-config.cmake "${package}/cmake/mlarr-config.cmake" COPYONLY)
file(STRINGS pyproject.toml version REGEX "^version = ")
string(REGEX MATCH "[0-9.]+" version "${version}")
include(CMakePackageConfigHelpers)
write_basic_package_version_file("${package}/cmake/mlarr-config-version.cmake"
                                 VERSION "${version}" COMPATIBILITY AnyNewerVersion)

mlarr_sources(sources runtime/core runtime/gpu)
add_library(mlarr_core OBJECT ${sources})
target_compile_definitions(mlarr_core PUBLIC XXH_INLINE_ALL=)
# Kernels find SLEEF by its soname, so it must be loaded even if the runtime never calls it.
target_link_libraries(mlarr_core PUBLIC mlarr_settings Threads::Threads ${CMAKE_DL_LIBS}
                      -Wl,--push-state,--no-as-needed "${MLARR_SLEEF}" -Wl,--pop-state)

mlarr_sources(sources runtime/artifact)
add_library(mlarr_artifact OBJECT ${sources})
target_link_libraries(mlarr_artifact PUBLIC mlarr_core)
# The version script decides what is exported.
set_target_properties(mlarr_artifact PROPERTIES CXX_VISIBILITY_PRESET default)

add_library(mlarr_runtime SHARED)
target_link_libraries(mlarr_runtime PRIVATE mlarr_artifact mlarr_core)
set(exports "${PROJECT_SOURCE_DIR}/cmake/runtime_exports.map")
target_link_options(mlarr_runtime PRIVATE "LINKER:--version-script=${exports}"
                    LINKER:--no-undefined)
# The pool's threads outlive a dlclose.
target_link_options(mlarr_runtime PRIVATE LINKER:-z,nodelete)
set_target_properties(mlarr_runtime PROPERTIES LINK_DEPENDS "${exports}")
mlarr_place(mlarr_runtime mlarr_runtime "$ORIGIN")
