# The runtime's core, and libmlarr_runtime.so with SLEEF beside it. Nothing here needs MLIR.

configure_file("${MLARR_LIB}/libsleef.so.3" "${MLARR_PACKAGES}/mlarr_runtime/libsleef.so.3"
               COPYONLY)

mlarr_sources(sources runtime/core)
add_library(mlarr_core OBJECT ${sources})
target_compile_definitions(mlarr_core PUBLIC XXH_INLINE_ALL=)
# Kernels find SLEEF by its soname, so it must be loaded even if the runtime never calls it.
target_link_libraries(mlarr_core PUBLIC mlarr_settings Threads::Threads ${CMAKE_DL_LIBS}
                      -Wl,--push-state,--no-as-needed "${MLARR_LIB}/libsleef.so.3" -Wl,--pop-state)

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
