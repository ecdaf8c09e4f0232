#include "lowering/object/Machine.h"

#include "dialect/rules/Error.h"

#include "mlir/IR/Diagnostics.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/LegacyPassManager.h"

namespace mlarr {

void failToGenerate(const llvm::Twine &message) {
  throw Error(ErrorKind::Runtime, message.str());
}

std::unique_ptr<llvm::Module> translate(mlir::ModuleOp source,
                                        llvm::LLVMContext &context,
                                        const llvm::TargetMachine &machine) {
  std::string errors;
  mlir::ScopedDiagnosticHandler handler(
      source.getContext(),
      [&](mlir::Diagnostic &diagnostic) { errors += ": " + diagnostic.str(); });
  std::unique_ptr<llvm::Module> module =
      mlir::translateModuleToLLVMIR(source, context, "kernel");
  if (!module)
    failToGenerate("cannot translate the module to LLVM IR" + errors);
  module->setTargetTriple(machine.getTargetTriple().str());
  module->setDataLayout(machine.createDataLayout());
  // A failing service leaves by longjmp, so kernels need no unwind tables.
  for (llvm::Function &function : *module)
    function.setDoesNotThrow();
  return module;
}

Optimizer::Optimizer(llvm::TargetMachine &machine) : builder(&machine) {
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(components);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, components, modules);
}

void noteErrors(llvm::Module &module, bool &hasError) {
  module.getContext().setDiagnosticHandlerCallBack(
      [](const llvm::DiagnosticInfo *info, void *flag) {
        *static_cast<bool *>(flag) |= info->getSeverity() == llvm::DS_Error;
      },
      &hasError);
}

std::string emitMachineCode(llvm::Module &module, llvm::TargetMachine &machine,
                            llvm::CodeGenFileType type) {
  bool hasError = false;
  noteErrors(module, hasError);
  llvm::SmallString<0> code;
  {
    llvm::raw_svector_ostream stream(code);
    llvm::legacy::PassManager passes;
    hasError = machine.addPassesToEmitFile(passes, stream, nullptr, type);
    if (!hasError)
      passes.run(module);
  }
  if (hasError)
    failToGenerate("LLVM cannot generate code for " + machine.getTargetCPU());
  return std::string(code);
}

} // namespace mlarr
