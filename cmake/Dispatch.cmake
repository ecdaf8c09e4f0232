# The op table, the shape rules and mlarr._runtime, which an eager call goes through. None links MLIR.

set(Python_EXECUTABLE "${MLARR_BIN}/python")
set(tablegen_includes "-I${PROJECT_SOURCE_DIR}" "-I${MLARR_TOOLCHAIN}/include")
file(GLOB dialect_records CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/dialect/ir/*.td")
set(ops "${PROJECT_SOURCE_DIR}/dialect/ir/MlarrOps.td")

set(tablegen_includes "-I${PROJECT_SOURCE_DIR}" "-I${MLARR_TOOLCHAIN}/include")
file(GLOB dialect_records CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/dialect/ir/*.td")
set(ops "${PROJECT_SOURCE_DIR}/dialect/ir/MlarrOps.td")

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

set(table "${MLARR_GENERATED}/dialect/rules/OpTable.inc")
set(script "${PROJECT_SOURCE_DIR}/dialect/rules/op_table.py")
file(MAKE_DIRECTORY "${MLARR_GENERATED}/dialect/rules")
add_custom_command(OUTPUT "${table}"
                   COMMAND "${MLARR_BIN}/llvm-tblgen" --dump-json ${tablegen_includes} "${ops}"
                           -o "${table}.json"
                   COMMAND "${Python_EXECUTABLE}" -I "${script}" "${table}.json" "${table}.new"
                   COMMAND "${CMAKE_COMMAND}" -E copy_if_different "${table}.new" "${table}"
                   DEPENDS "${script}" ${dialect_records} VERBATIM)
add_custom_target(mlarr_op_table DEPENDS "${table}")

find_package(Python 3.12 EXACT REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED NO_DEFAULT_PATH
             PATHS "${MLARR_LIB}/python3.12/site-packages/nanobind/cmake")

mlarr_sources(sources dialect/rules)
add_library(mlarr_rules STATIC ${sources})
target_link_libraries(mlarr_rules PUBLIC mlarr_settings)
add_dependencies(mlarr_rules mlarr_op_table)

# Adds the extension module mlarr.`name`, from the sources in the remaining folders.
function(mlarr_add_module name)
  mlarr_sources(sources ${ARGN})
  nanobind_add_module(${name} NB_STATIC NOMINSIZE NOSTRIP NB_SUPPRESS_WARNINGS NB_DOMAIN mlarr
                      ${sources})
endfunction()

mlarr_add_module(_runtime runtime/dispatch runtime/python)
target_link_libraries(_runtime PRIVATE mlarr_core mlarr_rules)
if(MLARR_DEVELOP)
  mlarr_place(_runtime mlarr "$ORIGIN/../mlarr_runtime")
else()
  mlarr_place(_runtime mlarr "$ORIGIN/_bundled/mlarr_runtime")
endif()
