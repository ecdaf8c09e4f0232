// mlir-opt with the mlarr dialect, passes and pipelines.

#include "lowering/Registration.h"

#include "mlir-c/RegisterEverything.h"
#include "mlir/IR/DialectRegistry.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"

int main(int argc, char **argv) {
  mlirRegisterAllPasses();
  mlarr::registerPasses();
  mlir::DialectRegistry registry;
  mlarr::registerDialects(registry);
  return mlir::asMainReturnCode(
      mlir::MlirOptMain(argc, argv, "mlarr optimizer driver\n", registry));
}
