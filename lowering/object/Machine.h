// The steps through LLVM that CPUs and GPUs share. Each throws `Error`.
#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "llvm/IR/Module.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Target/TargetMachine.h"

namespace mlarr {

[[noreturn]] void failToGenerate(const llvm::Twine &message);

std::unique_ptr<llvm::Module> translate(mlir::ModuleOp source,
                                        llvm::LLVMContext &context,
                                        const llvm::TargetMachine &machine);

/// What running LLVM's passes takes.
struct Optimizer {
  explicit Optimizer(llvm::TargetMachine &machine);

  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager components;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder;
};

/// Without this, LLVM ends the process at its first error.
void noteErrors(llvm::Module &module, bool &hasError);

std::string emitMachineCode(llvm::Module &module, llvm::TargetMachine &machine,
                            llvm::CodeGenFileType type);

} // namespace mlarr
