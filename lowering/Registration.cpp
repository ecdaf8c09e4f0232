#include "lowering/Registration.h"

#include "dialect/derivatives/Vjp.h"
#include "dialect/ir/Dialect.h"
#include "lowering/aot/Passes.h"
#include "lowering/cpu/Passes.h"
#include "lowering/gemm/Passes.h"
#include "lowering/gpu/Pipelines.h"
#include "lowering/graph/Passes.h"
#include "lowering/linalg/Passes.h"
#include "lowering/math/Passes.h"
#include "lowering/sparse/Passes.h"

#include "mlir-c/RegisterEverything.h"
#include "mlir/CAPI/IR.h"

void mlarr::registerDialects(mlir::DialectRegistry &registry) {
  // The C API does this without the cost of compiling every dialect's header.
  mlirRegisterAllDialects(wrap(&registry));
  registry.insert<MlarrDialect>();
  registerDerivatives(registry);
}

void mlarr::registerPasses() {
  // One line for each folder of passes.
  registerAotPasses();
  registerCpuLowering();
  registerGemmPasses();
  registerGpuLowering();
  registerLinalgLowering();
  registerGraphLowering();
  registerMathPasses();
  registerSparseLowering();
}
