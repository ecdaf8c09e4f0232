# Sets MLARR_MLIR_OPTIONS, the options for sources that include MLIR.
#
# GCC's precompiled headers differ from run to run, so one per checkout would defeat ccache. This one
# is made at configure time, in a shared folder named after everything that it depends on.

set(source "${PROJECT_SOURCE_DIR}/cmake/MlirHeaders.h")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${source}")

# Passes spend their time inside MLIR's libraries, so -O1 costs nothing and compiles faster.
set(MLARR_MLIR_OPTIONS -O1 -fPIC)
separate_arguments(options UNIX_COMMAND "${CMAKE_CXX_FLAGS} ${CMAKE_CXX_FLAGS_RELEASE}")
list(APPEND options -std=gnu++20 -fvisibility=hidden ${MLARR_MLIR_OPTIONS}
     -isystem "${MLARR_TOOLCHAIN}/include")

file(READ "${source}" text)
file(SHA256 "${CMAKE_CXX_COMPILER}" compiler)
string(SHA256 key "${text};${options};${compiler}")
string(SUBSTRING "${key}" 0 16 key)
set(header "${MLARR_DEV_CACHE}/header-${key}/MlirHeaders.h")

if(NOT EXISTS "${header}.gch")
  message(STATUS "Precompiling MLIR's headers")
  file(WRITE "${header}" "${text}")
  file(WRITE "${header}.gch.sum" "${key}") # ccache hashes this instead of the large file.
  execute_process(COMMAND "${CMAKE_CXX_COMPILER}" ${options} -x c++-header "${header}"
                          -o "${header}.new"
                  COMMAND_ERROR_IS_FATAL ANY)
  file(RENAME "${header}.new" "${header}.gch")
endif()
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${header}.gch")

list(APPEND MLARR_MLIR_OPTIONS -Winvalid-pch "SHELL:-include \"${header}\"")
