// mlarr._compiler: joins the dialect and passes to upstream's Python bindings.

#include "dialect/ir/Dialect.h"
#include "lowering/Registration.h"

#include <nanobind/nanobind.h>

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

} // namespace

NB_MODULE(_compiler, module) {
  mlarr::registerPasses();
  module.def("register", &registerWith, nb::arg("context"),
             "Load the mlarr dialect into an mlir.ir.Context.");
}
