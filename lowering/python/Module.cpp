// mlarr._compiler: joins the dialect and passes to upstream's Python bindings.

#include "dialect/ir/Dialect.h"
#include "lowering/Registration.h"
#include "lowering/gpu/threads/Device.h"
#include "lowering/object/CodeGen.h"
#include "lowering/object/Link.h"
#include "lowering/object/Ptx.h"
#include "lowering/object/Symbols.h"
#include "lowering/python/Precompiled.h"
#include "lowering/sparse/Encodings.h"

#include <nanobind/nanobind.h>
#include <nanobind/stl/string.h>

#include "mlir-c/Bindings/Python/Interop.h"
#include "mlir/CAPI/IR.h"
#include "mlir/IR/BuiltinOps.h"

namespace nb = nanobind;

namespace {

/// A build with another compiler than MLIR's own links, but sees no traits.
void checkTraitsAreShared(mlir::MLIRContext *context) {
  mlir::OperationName module(mlir::ModuleOp::getOperationName(), context);
  if (!module.hasTrait<mlir::OpTrait::IsIsolatedFromAbove>())
    throw nb::import_error("mlarr._compiler does not share MLIR's type "
                           "identities with the mlir package");
}

void registerWith(nb::handle pythonContext) {
  nb::object capsule = pythonContext.attr(MLIR_PYTHON_CAPI_PTR_ATTR);
  mlir::MLIRContext *context =
      unwrap(mlirPythonCapsuleToContext(capsule.ptr()));
  if (!context)
    throw nb::python_error();
  checkTraitsAreShared(context);

  mlir::DialectRegistry registry;
  mlarr::registerDialects(registry);
  context->appendDialectRegistry(registry);
  context->loadDialect<mlarr::MlarrDialect>();
}

mlir::ModuleOp unwrapModule(nb::handle pythonModule) {
  nb::object capsule = pythonModule.attr(MLIR_PYTHON_CAPI_PTR_ATTR);
  MlirModule module = mlirPythonCapsuleToModule(capsule.ptr());
  if (mlirModuleIsNull(module))
    throw nb::python_error();
  return unwrap(module);
}

// Emission keeps the GIL, so that no Python thread forks while a lock is held.
nb::bytes emitSharedObject(nb::handle source, std::string target,
                           const std::string &mathLibrary,
                           const std::string &libdevice) {
  mlir::ModuleOp module = unwrapModule(source);
  mlir::OwningOpRef<mlir::ModuleOp> host;
  if (mlarr::device::gpuNamed(target)) {
    host = mlarr::hostSideOf(
        module, mlarr::generateDeviceCode(module, libdevice,
                                          mlarr::CodeFormat::Assembly));
    module = *host;
    target = mlarr::device::kHostTarget;
  }
  llvm::StringRef routines = mlarr::precompiledRoutines(target);
  std::vector<std::string> objects = mlarr::generateObjects(
      module, target, mlarr::symbolsOf(routines).defined);
  std::string bytes = mlarr::linkSharedObject(objects, routines, mathLibrary);
  return nb::bytes(bytes.data(), bytes.size());
}

std::string emitText(nb::handle module, const std::string &target,
                     const std::string &kind, const std::string &libdevice) {
  if (kind != "llvm" && kind != "asm")
    throw std::runtime_error("emit_text: kind must be 'llvm' or 'asm', got '" +
                             kind + "'");
  auto format = kind == "llvm" ? mlarr::CodeFormat::OptimizedIr
                               : mlarr::CodeFormat::Assembly;
  return mlarr::device::gpuNamed(target)
             ? mlarr::generateDeviceCode(unwrapModule(module), libdevice,
                                         format)
             : mlarr::generateCode(unwrapModule(module), target, format);
}

} // namespace

NB_MODULE(_compiler, module) {
  mlarr::registerPasses();
  module.def("register", &registerWith, nb::arg("context"),
             "Load the mlarr dialect into an mlir.ir.Context.");
  module.def(
      "drop_precompiled",
      [](nb::handle op, const std::string &target) {
        mlarr::dropPrecompiled(
            unwrapModule(op),
            mlarr::symbolsOf(mlarr::precompiledRoutines(target)).defined);
      },
      nb::arg("module"), nb::arg("target"),
      "Remove the bodies of the routines that the build has compiled.");
  module.def(
      "uses_storage",
      [](nb::handle op) {
        return mlarr::sparse::usesStorage(unwrapModule(op));
      },
      nb::arg("module"), "Whether a module needs the sparse pipelines.");
  module.def(
      "emit_shared_object", &emitSharedObject, nb::arg("module"),
      nb::arg("target"), nb::arg("math_library"), nb::arg("libdevice") = "",
      "Compile and link a module in the LLVM dialect. math_library is "
      "the path of SLEEF, and libdevice that of a GPU's math functions.");
  module.def("emit_text", &emitText, nb::arg("module"), nb::arg("target"),
             nb::arg("kind"), nb::arg("libdevice") = "",
             "Print a module in the LLVM dialect as optimized LLVM IR ('llvm') "
             "or as assembly ('asm'). For a GPU that is the device's side.");
}
