# tools/dev and the wheel backend install the toolchain and call this. See docs/building.md.
cmake_minimum_required(VERSION 3.26)
project(mlarr LANGUAGES CXX)

set(MLARR_TOOLCHAIN "" CACHE PATH "The conda prefix with MLIR, SLEEF and Python")
set(MLARR_DEV_CACHE "${CMAKE_BINARY_DIR}" CACHE PATH "Holds what checkouts share")
option(MLARR_DEVELOP "Build the tools and tests, write into python/, refuse warnings" OFF)
option(MLARR_RUNTIME_ONLY "Build only the artifact runtime, which needs no MLIR" OFF)

include(cmake/Settings.cmake)
include(cmake/Runtime.cmake)
if(NOT MLARR_RUNTIME_ONLY)
  include(cmake/Generated.cmake)
  include(cmake/Dispatch.cmake)
  include(cmake/Compiler.cmake)
endif()
if(MLARR_DEVELOP)
  include(cmake/Tests.cmake)
endif()
