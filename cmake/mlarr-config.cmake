# For find_package(mlarr): the target mlarr::runtime, with the header <mlarr/runtime.h>.
# The folder above this one may be copied anywhere.

if(NOT TARGET mlarr::runtime)
  get_filename_component(_mlarr_folder "${CMAKE_CURRENT_LIST_DIR}" DIRECTORY)
  add_library(mlarr::runtime SHARED IMPORTED)
  set_target_properties(mlarr::runtime PROPERTIES
                        IMPORTED_LOCATION "${_mlarr_folder}/libmlarr_runtime.so"
                        IMPORTED_SONAME libmlarr_runtime.so
                        INTERFACE_INCLUDE_DIRECTORIES "${_mlarr_folder}/include")
  unset(_mlarr_folder)
endif()
