# cmake -S examples/c -B build/c -Dmlarr_DIR="$(python -c 'import mlarr_runtime as m; print(m.cmake_dir())')"
# cmake --build build/c
cmake_minimum_required(VERSION 3.16)
project(classify LANGUAGES C)

find_package(mlarr 0.1 REQUIRED)
add_executable(classify classify.c)
target_link_libraries(classify PRIVATE mlarr::runtime)
