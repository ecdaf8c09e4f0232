# The dialect and the passes, as mlarr._compiler and as mlarr-opt.

include(cmake/PrecompiledHeader.cmake)

# The bindings' library holds its own copy of MLIR, which ours must share. What it lacks comes from
# archives that follow it on the command line. They are plain paths, which CMake never reorders.
set(MLARR_MLIR_LIBS "${MLARR_LIB}/python3.12/site-packages/mlir/_mlir_libs")
set(bindings "${MLARR_MLIR_LIBS}/libMLIRPythonCAPI.so.19.1")
function(mlarr_link_compiler target)
  set(archives
      AffineUtils Analysis ArithTransforms ArithUtils BufferizationTransforms DialectUtils
      LinalgTransforms LinalgUtils MathTransforms MemRefTransforms MemRefUtils SCFTransforms
      SCFUtils TensorTransforms TensorUtils TransformUtils Transforms VectorTransforms VectorUtils
      ${ARGN})
  list(TRANSFORM archives REPLACE "(.+)" "${MLARR_LIB}/libMLIR\\1.a")
  target_link_libraries(${target} PRIVATE mlarr_compiler mlarr_rules "${bindings}" ${archives}
                        "${MLARR_LIB}/liblldELF.a" "${MLARR_LIB}/liblldCommon.a"
                        "${MLARR_LIB}/libLLVM.so.19.1" "${MLARR_LIB}/libz.so.1"
                        "${MLARR_LIB}/libzstd.so.1" Threads::Threads)
  add_custom_command(TARGET ${target} POST_BUILD
                     COMMAND "${Python_EXECUTABLE}" -I "${PROJECT_SOURCE_DIR}/cmake/check_type_ids.py"
                             "${MLARR_BIN}/llvm-nm" "$<TARGET_FILE:${target}>" "${bindings}"
                     VERBATIM)
endfunction()

# Most of a source's compile time goes to the dialect's header, so each folder is compiled as one
# unit. CMake's own unity files hold absolute paths, with which checkouts would not share objects.
function(mlarr_units result)
  set(units)
  foreach(source IN LISTS ARGN)
    cmake_path(RELATIVE_PATH source BASE_DIRECTORY "${PROJECT_SOURCE_DIR}")
    cmake_path(GET source PARENT_PATH folder)
    string(MAKE_C_IDENTIFIER "${folder}" unit)
    list(APPEND units "${unit}")
    string(APPEND "text_${unit}" "#include \"${source}\"\n")
  endforeach()
  list(REMOVE_DUPLICATES units)
  foreach(unit IN LISTS units)
    file(CONFIGURE OUTPUT "units/${unit}.cpp" CONTENT "${text_${unit}}")
  endforeach()
  list(TRANSFORM units REPLACE "(.+)" "${CMAKE_BINARY_DIR}/units/\\1.cpp")
  set(${result} ${units} PARENT_SCOPE)
endfunction()

mlarr_sources(sources dialect/ir dialect/derivatives lowering)
# The ops' generated definitions are slow to compile and rarely change, so they stay apart.
list(FILTER sources EXCLUDE REGEX "/lowering/python/[^/]*$|/dialect/ir/Dialect.cpp$")
mlarr_units(units ${sources})
add_library(mlarr_compiler OBJECT dialect/ir/Dialect.cpp ${units})
target_link_libraries(mlarr_compiler PUBLIC mlarr_settings)
target_compile_options(mlarr_compiler PUBLIC ${MLARR_MLIR_OPTIONS})
add_dependencies(mlarr_compiler mlarr_generated mlarr_op_table)

# The compiler's own code for the routines of matrix products becomes part of the module.
mlarr_sources(sources tools/mlarr-precompile)
add_executable(mlarr-precompile ${sources})
mlarr_link_compiler(mlarr-precompile)
set(precompiled "${MLARR_GENERATED}/Precompiled.cpp")
add_custom_command(OUTPUT "${precompiled}" COMMAND mlarr-precompile "${precompiled}"
                   DEPENDS mlarr-precompile VERBATIM)
add_library(mlarr_precompiled OBJECT "${precompiled}")
target_link_libraries(mlarr_precompiled PRIVATE mlarr_settings)
target_compile_options(mlarr_precompiled PRIVATE -Wno-trigraphs)

mlarr_add_module(_compiler lowering/python)
target_link_libraries(_compiler PRIVATE mlarr_precompiled)
mlarr_link_compiler(_compiler)
if(MLARR_DEVELOP)
  mlarr_place(_compiler mlarr "${MLARR_MLIR_LIBS};${MLARR_LIB}")
else()
  mlarr_place(_compiler mlarr "$ORIGIN/_vendor/mlir/_mlir_libs")
endif()

set(build_id "${MLARR_PACKAGES}/mlarr/_compile/build_id.txt")
add_custom_command(OUTPUT "${build_id}"
                   COMMAND "${CMAKE_COMMAND}" "-DBINARY=$<TARGET_FILE:_compiler>"
                           "-DOUTPUT=${build_id}" -P "${PROJECT_SOURCE_DIR}/cmake/WriteBuildId.cmake"
                   DEPENDS _compiler VERBATIM)
add_custom_target(mlarr_build_id ALL DEPENDS "${build_id}")

if(MLARR_DEVELOP)
  mlarr_sources(sources tools/mlarr-opt)
  add_executable(mlarr-opt ${sources})
  mlarr_link_compiler(mlarr-opt OptLib Debug Observers PluginsLib IR Pass Support)
endif()
