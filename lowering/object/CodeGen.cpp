#include "lowering/object/CodeGen.h"

#include "lowering/object/Machine.h"
#include "lowering/object/Partition.h"
#include "lowering/support/Target.h"

#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Support/Threading.h"

#include <future>
#include <mutex>

namespace mlarr {
namespace {

/// The loops are already tiled and vectorized, so little is left to do, and O2
/// would take several times as long as the rest of a small kernel's compile.
constexpr char kPipeline[] = "early-cse,simplifycfg,"
                             "instcombine<no-verify-fixpoint>,"
                             "loop-mssa(licm),adce";

/// instcombine takes time quadratic in the length of a block, and the entry
/// point of a large graph is one long block of calls.
constexpr size_t kLongBlock = 2000;
constexpr char kLongBlockPipeline[] =
    "early-cse,simplifycfg,instsimplify,loop-mssa(licm),adce";

/// The default options fuse no multiplication with an addition.
std::unique_ptr<llvm::TargetMachine> makeMachine(const Target &target) {
  auto make = [](const char *triple, llvm::StringRef cpu,
                 const char *features) {
    std::string error;
    return std::unique_ptr<llvm::TargetMachine>(
        llvm::TargetRegistry::lookupTarget(triple, error)
            ->createTargetMachine(triple, cpu, features, {},
                                  llvm::Reloc::PIC_));
  };
  if (target.isArm())
    return make("aarch64-unknown-linux-gnu", "generic", "+neon");
  // The feature drops a 32-bit shortcut that triples the blocks of a division.
  return make("x86_64-unknown-linux-gnu", target.name, "-idivq-to-divl");
}

/// Making a machine and its subtarget takes about as long as using them. Each
/// thread that works at the same time needs its own.
llvm::TargetMachine &machineFor(llvm::StringRef name, size_t thread = 0) {
  static auto &machines =
      *new llvm::StringMap<std::unique_ptr<llvm::TargetMachine>>;
  std::optional<Target> target = targetNamed(name);
  if (!target)
    failToGenerate("unknown target '" + name + "'");
  if (machines.empty()) {
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
    LLVMInitializeAArch64TargetInfo();
    LLVMInitializeAArch64Target();
    LLVMInitializeAArch64TargetMC();
    LLVMInitializeAArch64AsmPrinter();
  }
  std::unique_ptr<llvm::TargetMachine> &machine =
      machines[(name + "/" + llvm::Twine(thread)).str()];
  if (!machine)
    machine = makeMachine(*target);
  return *machine;
}

void optimize(llvm::Module &module, llvm::TargetMachine &machine) {
  Optimizer optimizer(machine);
  llvm::PassBuilder &builder = optimizer.builder;
  llvm::FunctionPassManager usual, forLongBlocks;
  llvm::cantFail(builder.parsePassPipeline(usual, kPipeline));
  llvm::cantFail(builder.parsePassPipeline(forLongBlocks, kLongBlockPipeline));
  auto isLong = [](llvm::BasicBlock &block) {
    return block.size() > kLongBlock;
  };
  for (llvm::Function &function : module)
    if (!function.isDeclaration())
      (llvm::any_of(function, isLong) ? forLongBlocks : usual)
          .run(function, optimizer.functions);
}

/// Guards the machines.
std::mutex generating;

} // namespace

std::string generateCode(mlir::ModuleOp source, llvm::StringRef target,
                         CodeFormat format) {
  std::lock_guard lock(generating);
  llvm::TargetMachine &machine = machineFor(target);
  llvm::LLVMContext context;
  context.setDiscardValueNames(true);
  std::unique_ptr<llvm::Module> module = translate(source, context, machine);
  optimize(*module, machine);
  if (format != CodeFormat::OptimizedIr)
    return emitMachineCode(*module, machine,
                           format == CodeFormat::Object
                               ? llvm::CodeGenFileType::ObjectFile
                               : llvm::CodeGenFileType::AssemblyFile);
  std::string text;
  llvm::raw_string_ostream(text) << *module;
  return text;
}

std::vector<std::string> generateObjects(mlir::ModuleOp source,
                                         llvm::StringRef target,
                                         const llvm::StringSet<> &precompiled) {
  std::lock_guard lock(generating);
  llvm::LLVMContext context;
  context.setDiscardValueNames(true);
  std::unique_ptr<llvm::Module> module =
      translate(source, context, machineFor(target));
  for (llvm::Function &function : *module)
    if (precompiled.contains(function.getName()))
      function.deleteBody();

  Partition partition(*module);
  std::vector<std::string> objects(partition.size());
  size_t threads = std::min<size_t>(
      objects.size(), llvm::hardware_concurrency().compute_thread_count());
  auto compileShare = [&](size_t thread, llvm::TargetMachine *machine) {
    for (size_t part = thread; part < objects.size(); part += threads)
      partition.visit(part, [&](llvm::Module &piece) {
        optimize(piece, *machine);
        objects[part] =
            emitMachineCode(piece, *machine, llvm::CodeGenFileType::ObjectFile);
      });
  };
  // The threads end with this call, so a later fork misses none.
  std::vector<std::future<void>> helpers;
  for (size_t thread = 1; thread < threads; ++thread)
    helpers.push_back(
        std::async(compileShare, thread, &machineFor(target, thread)));
  compileShare(0, &machineFor(target));
  for (std::future<void> &helper : helpers)
    helper.get();
  return objects;
}

} // namespace mlarr
