#include "lowering/object/Backend.h"

#include "lowering/object/ComparisonFences.h"
#include "lowering/object/Machine.h"
#include "lowering/support/Target.h"

#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/TargetSelect.h"

namespace mlarr {
namespace {

/// The loops are already tiled and vectorized, so little is left to do, and O2
/// would take several times as long as the rest of a small kernel's compile.
constexpr char kPipeline[] = "early-cse,simplifycfg,"
                             "instcombine<no-verify-fixpoint>,"
                             "loop-mssa(licm),adce";

/// instcombine takes time quadratic in the length of a block.
constexpr size_t kLongBlock = 2000;
constexpr char kLongBlockPipeline[] =
    "early-cse,simplifycfg,instsimplify,loop-mssa(licm),adce";

/// Removes the descriptors of buffers, which the quick instruction selector
/// would hand back to the slow one.
constexpr char kLeastPipeline[] = "instsimplify,dce";

void initializeTargets() {
  LLVMInitializeX86TargetInfo();
  LLVMInitializeX86Target();
  LLVMInitializeX86TargetMC();
  LLVMInitializeX86AsmPrinter();
  LLVMInitializeAArch64TargetInfo();
  LLVMInitializeAArch64Target();
  LLVMInitializeAArch64TargetMC();
  LLVMInitializeAArch64AsmPrinter();
  // Our selects stand where data makes a branch unpredictable, and this pass
  // would turn them into branches. lld resets options to initial values.
  static_cast<llvm::cl::opt<bool> *>(
      llvm::cl::getRegisteredOptions().lookup("x86-cmov-converter"))
      ->setInitialValue(false);
}

} // namespace

Backend &Backend::get(llvm::StringRef target, Effort effort, size_t thread) {
  static auto &backends = *new llvm::StringMap<std::unique_ptr<Backend>>;
  if (backends.empty())
    initializeTargets();
  std::unique_ptr<Backend> &backend =
      backends[(target + "/" + llvm::Twine(int(effort)) + "/" +
                llvm::Twine(thread))
                   .str()];
  if (!backend)
    backend.reset(new Backend(target, effort));
  return *backend;
}

/// The default options fuse no multiplication with an addition.
Backend::Backend(llvm::StringRef name, Effort effort) : effort(effort) {
  std::optional<Target> target = targetNamed(name);
  if (!target)
    failToGenerate("unknown target '" + name + "'");
  auto make = [&](const char *triple, llvm::StringRef cpu,
                  const char *features) {
    std::string error;
    return llvm::TargetRegistry::lookupTarget(triple, error)
        ->createTargetMachine(
            triple, cpu, features, {}, llvm::Reloc::PIC_, std::nullopt,
            effort == Effort::Least ? llvm::CodeGenOptLevel::None
                                    : llvm::CodeGenOptLevel::Default);
  };
  // The feature drops a 32-bit shortcut that triples the blocks of a division.
  targetMachine.reset(
      target->isArm()
          ? make("aarch64-unknown-linux-gnu", "generic", "+neon")
          : make("x86_64-unknown-linux-gnu", target->name, "-idivq-to-divl"));
  targetMachine->setGlobalISel(false);
}

void Backend::optimize(llvm::Module &module) {
  ComparisonFences fences(module);
  Optimizer optimizer(machine());
  auto isLong = [](llvm::BasicBlock &block) {
    return block.size() > kLongBlock;
  };
  for (llvm::Function &function : module) {
    if (function.isDeclaration())
      continue;
    llvm::FunctionPassManager passes;
    llvm::cantFail(optimizer.builder.parsePassPipeline(
        passes, effort == Effort::Least          ? kLeastPipeline
                : llvm::any_of(function, isLong) ? kLongBlockPipeline
                                                 : kPipeline));
    passes.run(function, optimizer.functions);
  }
}

std::string Backend::emitObject(llvm::Module &module) {
  object.clear();
  bool hasError = !emission && machine().addPassesToEmitFile(
                                   emission.emplace(), objectStream, nullptr,
                                   llvm::CodeGenFileType::ObjectFile);
  noteErrors(module, hasError);
  if (!hasError)
    emission->run(module);
  if (hasError) {
    emission.reset();
    failToGenerate("LLVM cannot generate code for " + machine().getTargetCPU());
  }
  return std::string(object);
}

} // namespace mlarr
