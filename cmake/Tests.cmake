# Each tests/cpp/Name.cpp is a program, bin/test-Name, that `tools/dev test` runs.

file(GLOB tests CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/tests/cpp/*.cpp")
foreach(source IN LISTS tests)
  cmake_path(GET source STEM name)
  add_executable(test-${name} "${source}")
  target_link_libraries(test-${name} PRIVATE mlarr_artifact mlarr_core mlarr_rules)
  target_compile_options(test-${name} PRIVATE -O1 -UNDEBUG)
endforeach()

if(MLARR_SANITIZER)
  return()
endif()

add_library(guard-pages MODULE tests/guard/Pages.cpp)
target_link_libraries(guard-pages PRIVATE mlarr_settings)

# The test device stands in for NVIDIA's driver. See docs/gpu-testing.md.
mlarr_sources(sources tests/device)
add_library(test-device MODULE ${sources})
target_link_libraries(test-device PRIVATE mlarr_settings Threads::Threads)
set_target_properties(test-device PROPERTIES
                      OUTPUT_NAME cuda SUFFIX .so.1 UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0
                      LIBRARY_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}/test-device")
