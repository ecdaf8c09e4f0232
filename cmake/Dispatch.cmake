# What an eager call goes through: the op table, the shape rules and mlarr._runtime. No MLIR here.

set(Python_EXECUTABLE "${MLARR_BIN}/python")
set(tablegen_includes "-I${PROJECT_SOURCE_DIR}" "-I${MLARR_TOOLCHAIN}/include")
file(GLOB dialect_records CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/dialect/ir/*.td")
set(ops "${PROJECT_SOURCE_DIR}/dialect/ir/MlarrOps.td")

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
