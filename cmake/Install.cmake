# What goes into the wheels.

# Installs the licence texts that came with the named conda packages.
function(mlarr_install_licences)
  foreach(package IN LISTS ARGN)
    file(GLOB record "${MLARR_TOOLCHAIN}/conda-meta/${package}-[0-9]*.json")
    file(READ "${record}" json)
    string(JSON folder GET "${json}" extracted_package_dir)
    install(DIRECTORY "${folder}/info/licenses/" DESTINATION "${licences}/${package}")
  endforeach()
endfunction()

# Installs the toolchain's libraries that `library` needs, but for the system's C++ runtime.
function(mlarr_install_dependencies library destination)
  execute_process(COMMAND ldd "${library}" OUTPUT_VARIABLE listing COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCHALL "lib[^ \t/]+ =>" names "${listing}")
  list(TRANSFORM names REPLACE " =>" "")
  list(FILTER names EXCLUDE REGEX "^lib(stdc\\+\\+|gcc_s)\\.")
  foreach(name IN LISTS names)
    if(EXISTS "${MLARR_LIB}/${name}")
      file(REAL_PATH "${MLARR_LIB}/${name}" file) # Wheels hold no symbolic links.
      install(PROGRAMS "${file}" DESTINATION "${destination}" RENAME "${name}")
    endif()
  endforeach()
endfunction()

set(python_files FILES_MATCHING PATTERN "*.py" PATTERN "*.pyi" PATTERN "py.typed"
                 PATTERN "__pycache__" EXCLUDE)
set(licences "${SKBUILD_METADATA_DIR}/licenses")

if(MLARR_RUNTIME_ONLY)
  set(runtime mlarr_runtime)
  install(FILES LICENSE DESTINATION "${licences}")
else()
  # The two wheels must share no file, or uninstalling one would break the other.
  set(runtime mlarr/_bundled/mlarr_runtime)
  file(WRITE "${CMAKE_BINARY_DIR}/mlarr.pth" "mlarr/_bundled\n")
  install(FILES "${CMAKE_BINARY_DIR}/mlarr.pth" DESTINATION .)
endif()
install(DIRECTORY python/mlarr_runtime/ DESTINATION "${runtime}" ${python_files})
install(DIRECTORY "${package}/include" "${package}/cmake" DESTINATION "${runtime}")
install(TARGETS mlarr_runtime DESTINATION "${runtime}")
install(PROGRAMS "${package}/libsleef.so.3" DESTINATION "${runtime}")
mlarr_install_licences(dlpack nlohmann_json sleef xxhash)
if(MLARR_RUNTIME_ONLY)
  return()
endif()

# A checkout that tools/dev has built holds op classes too, perhaps stale ones.
install(DIRECTORY python/mlarr DESTINATION . ${python_files} PATTERN "dialect/mlarr.py" EXCLUDE)
install(DIRECTORY "${MLARR_PACKAGES}/mlarr/_compile" DESTINATION mlarr)
install(TARGETS _compiler _runtime DESTINATION mlarr)

# mlarr._compile.toolchain imports this private copy as `mlir`.
install(DIRECTORY "${MLARR_LIB}/python3.12/site-packages/mlir" DESTINATION mlarr/_vendor
        USE_SOURCE_PERMISSIONS
        PATTERN "__pycache__" EXCLUDE PATTERN "include" EXCLUDE
        PATTERN "libMLIRPythonCAPI.so" EXCLUDE)
mlarr_install_dependencies("${bindings}" mlarr/_vendor/mlir/_mlir_libs)

mlarr_install_licences(icu libiconv libllvm19 libxml2-16 libzlib lld mlir-python-bindings zstd)
file(GLOB nanobind_licences "${MLARR_LIB}/python3.12/site-packages/nanobind-*.dist-info/licenses/*")
install(FILES ${nanobind_licences} DESTINATION "${licences}/nanobind")
