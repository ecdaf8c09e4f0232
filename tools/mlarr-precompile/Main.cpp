// Compiles the routines of products and sorts for every target, and writes the
// C++ source of `precompiledRoutines`. The build runs it.

#include "lowering/Registration.h"
#include "lowering/cpu/Passes.h"
#include "lowering/gemm/Routines.h"
#include "lowering/object/CodeGen.h"
#include "lowering/sort/Routines.h"

#include "mlir-c/RegisterEverything.h"
#include "mlir/CAPI/IR.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassRegistry.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/raw_ostream.h"

using namespace mlir;
using namespace mlarr;

namespace {

std::string compileRoutines(MLIRContext &context, const Target &target) {
  OwningOpRef<ModuleOp> module = ModuleOp::create(UnknownLoc::get(&context));
  defineGemmRoutines(*module, target);
  sorting::defineRoutines(*module);
  PassManager passes(&context);
  // The pipeline of kernels, so that both sides of a call agree on its ABI.
  std::string pipeline =
      ("cse,mlarr-llvm-pipeline{target=" + target.name + "}").str();
  if (failed(parsePassPipeline(pipeline, passes)) ||
      failed(passes.run(*module)))
    throw std::runtime_error("cannot lower the routines");
  // A kernel takes the sections that it uses, and exports none of them.
  for (auto routine : module->getOps<LLVM::LLVMFuncOp>()) {
    routine.setSection((".text." + routine.getName()).str());
    // Tasks stay internal, because a kernel's own have the same names.
    if (!routine.getName().starts_with("mlarr."))
      continue;
    routine.setLinkage(LLVM::Linkage::External);
    routine.setVisibility_(LLVM::Visibility::Hidden);
  }
  return generateCode(*module, target.name, CodeFormat::Object);
}

llvm::Error writeSource(llvm::raw_ostream &source) {
  mlirRegisterAllPasses();
  registerPasses();
  DialectRegistry registry;
  registerDialects(registry);
  MLIRContext context(registry, MLIRContext::Threading::DISABLED);
  mlirRegisterAllLLVMTranslations(wrap(&context));
  context.loadDialect<arith::ArithDialect, func::FuncDialect, LLVM::LLVMDialect,
                      math::MathDialect, memref::MemRefDialect, scf::SCFDialect,
                      vector::VectorDialect>();

  source << "#include \"lowering/python/Precompiled.h\"\n"
            "std::string_view mlarr::precompiledRoutines("
            "std::string_view target) {\n";
  for (const Target &target : kTargets) {
    std::string object = compileRoutines(context, target);
    source << "  if (target == \"" << target.name << "\") {\n"
           << "    alignas(8) static const char bytes[] = \"";
    source.write_escaped(object);
    source << "\";\n    return {bytes, sizeof bytes - 1};\n  }\n";
  }
  source << "  return {};\n}\n";
  return llvm::Error::success();
}

} // namespace

int main(int argc, char **argv) try {
  if (argc != 2)
    throw std::runtime_error("expected the path of the source to write");
  if (llvm::Error error = llvm::writeToOutput(argv[1], writeSource))
    throw std::runtime_error(llvm::toString(std::move(error)));
} catch (const std::exception &error) {
  llvm::errs() << "mlarr-precompile: " << error.what() << "\n";
  return 1;
}
