# The shape rules and mlarr._runtime, which an eager call goes through. Neither links MLIR.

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
