# What TableGen writes for the compiler: the dialect, pass declarations, Python op classes.

# Runs mlir-tblgen with the remaining arguments, and appends `output` to `generated`.
function(mlarr_tablegen input output)
  cmake_path(ABSOLUTE_PATH output BASE_DIRECTORY "${MLARR_GENERATED}")
  cmake_path(GET output PARENT_PATH folder)
  file(MAKE_DIRECTORY "${folder}")
  add_custom_command(OUTPUT "${output}"
                     COMMAND "${MLARR_BIN}/mlir-tblgen" ${ARGN} ${tablegen_includes} "${input}"
                             --write-if-changed -o "${output}"
                     DEPENDS "${input}" ${dialect_records} VERBATIM)
  set(generated ${generated} "${output}" PARENT_SCOPE)
endfunction()

set(generated)
mlarr_tablegen("${ops}" dialect/ir/MlarrDialect.h.inc -gen-dialect-decls -dialect=mlarr)
mlarr_tablegen("${ops}" dialect/ir/MlarrDialect.cpp.inc -gen-dialect-defs -dialect=mlarr)
mlarr_tablegen("${ops}" dialect/ir/MlarrOps.h.inc -gen-op-decls)
mlarr_tablegen("${ops}" dialect/ir/MlarrOps.cpp.inc -gen-op-defs)
mlarr_tablegen("${ops}" "${MLARR_PACKAGES}/mlarr/_compile/dialect/mlarr.py"
               -gen-python-op-bindings -bind-dialect=mlarr)

set(interfaces "${PROJECT_SOURCE_DIR}/dialect/ir/Interfaces.td")
mlarr_tablegen("${interfaces}" dialect/ir/Interfaces.h.inc -gen-op-interface-decls)
mlarr_tablegen("${interfaces}" dialect/ir/Interfaces.cpp.inc -gen-op-interface-defs)

# lowering/cpu/Passes.td gives lowering/cpu/Passes.h.inc, with registerCpuPasses().
file(GLOB pass_records CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/lowering/*/Passes.td")
foreach(records IN LISTS pass_records)
  string(REGEX MATCH "([a-z])([a-z]*)/Passes.td$" _ "${records}")
  string(TOUPPER "${CMAKE_MATCH_1}" initial)
  mlarr_tablegen("${records}" "lowering/${CMAKE_MATCH_1}${CMAKE_MATCH_2}/Passes.h.inc"
                 -gen-pass-decls "-name=${initial}${CMAKE_MATCH_2}")
endforeach()
add_custom_target(mlarr_generated DEPENDS ${generated})
