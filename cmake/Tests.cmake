# Each tests/cpp/Name.cpp is a program, bin/test-Name, that `tools/dev test` runs.

file(GLOB tests CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/tests/cpp/*.cpp")
foreach(source IN LISTS tests)
  cmake_path(GET source STEM name)
  add_executable(test-${name} "${source}")
  target_link_libraries(test-${name} PRIVATE mlarr_artifact mlarr_core mlarr_rules)
  target_compile_options(test-${name} PRIVATE -O1 -UNDEBUG)
endforeach()
