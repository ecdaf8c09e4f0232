# Compiler settings and helpers that all targets share.

if(NOT EXISTS "${MLARR_TOOLCHAIN}/include/sleef.h")
  message(FATAL_ERROR "MLARR_TOOLCHAIN does not name a toolchain. Build with tools/dev or pip.")
endif()
# MLIR identifies traits by the compiler's spelling of their names, and was built with GCC.
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "GNU" OR CMAKE_CXX_COMPILER_VERSION VERSION_LESS 12)
  message(FATAL_ERROR "mlarr needs GCC 12 or later, got "
                      "${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}")
endif()

set(CMAKE_BUILD_TYPE Release)
# NDEBUG must match MLIR's own build: it changes the layout of some classes.
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}/bin")

set(MLARR_BIN "${MLARR_TOOLCHAIN}/bin")
set(MLARR_LIB "${MLARR_TOOLCHAIN}/lib")
set(MLARR_GENERATED "${CMAKE_BINARY_DIR}/generated")
# Native modules and generated Python go where their packages import them from.
if(MLARR_DEVELOP AND NOT MLARR_SANITIZER)
  set(MLARR_PACKAGES "${PROJECT_SOURCE_DIR}/python")
else()
  set(MLARR_PACKAGES "${CMAKE_BINARY_DIR}/python")
endif()

# Paths are hashed relative to the checkout, so that checkouts share their results.
set(CMAKE_CXX_COMPILER_LAUNCHER
    "${MLARR_BIN}/ccache" "cache_dir=${MLARR_DEV_CACHE}/ccache" "base_dir=${PROJECT_SOURCE_DIR}"
    hash_dir=false depend_mode=true pch_external_checksum=true
    sloppiness=pch_defines,time_macros)
add_link_options(-fuse-ld=lld "-B${MLARR_BIN}")
if(MLARR_SANITIZER)
  set(CMAKE_CXX_FLAGS_RELEASE "-O1 -g1 -DNDEBUG -fno-omit-frame-pointer -fsanitize=${MLARR_SANITIZER}")
endif()

find_package(Threads REQUIRED)

add_library(mlarr_settings INTERFACE)
target_include_directories(mlarr_settings INTERFACE
                           "${PROJECT_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}/runtime/include")
target_include_directories(mlarr_settings SYSTEM INTERFACE
                           "${MLARR_GENERATED}" "${MLARR_TOOLCHAIN}/include")
target_compile_options(mlarr_settings INTERFACE
                       -Wall -Wextra -Wno-unused-parameter -Wno-missing-field-initializers)
# A newer GCC's warnings must not stop an installation. GCC 12 has none, and with the same options
# a wheel reuses a checkout's objects from ccache.
if(MLARR_DEVELOP OR CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  target_compile_options(mlarr_settings INTERFACE -Werror)
endif()

# Sets `result` to the C++ sources in the given folders. Adding one needs no edit here.
function(mlarr_sources result)
  list(TRANSFORM ARGN REPLACE "(.+)" "${PROJECT_SOURCE_DIR}/\\1/*.cpp" OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${patterns})
  set(${result} ${sources} PARENT_SCOPE)
endfunction()

# Puts a shared library into a Python package, with the search path that it keeps for good.
function(mlarr_place target package rpath)
  set_target_properties(${target} PROPERTIES
                        LIBRARY_OUTPUT_DIRECTORY "${MLARR_PACKAGES}/${package}"
                        BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "${rpath}")
endfunction()
