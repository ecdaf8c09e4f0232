#include "lowering/object/CodeGen.h"

#include "lowering/object/Backend.h"
#include "lowering/object/Machine.h"
#include "lowering/object/Units.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/Instructions.h"
#include "llvm/Support/Threading.h"

#include <future>
#include <mutex>

namespace mlarr {
namespace {

/// Fewer ops than this compile before another thread would be of use.
constexpr size_t kOpsPerThread = 40;
/// Entry points with more instructions than this are not worth optimizing.
constexpr size_t kLongEntry = 600;
constexpr size_t kMostSharedBytes = 32 << 20;

/// Guards the back ends and the shared objects.
std::mutex generating;

/// The objects of the units that a target has compiled, by their shared names.
class SharedObjects {
public:
  static SharedObjects &of(llvm::StringRef target) {
    static auto &byTarget = *new llvm::StringMap<SharedObjects>;
    return byTarget[target];
  }

  /// Empty if there is none.
  std::string find(const Unit &unit) { return objects.lookup(unit.sharedName); }

  void keep(const Unit &unit, const std::string &object) {
    if (bytes > kMostSharedBytes)
      *this = {};
    if (!unit.sharedName.empty() &&
        objects.try_emplace(unit.sharedName, object).second)
      bytes += object.size();
  }

private:
  llvm::StringMap<std::string> objects;
  size_t bytes = 0;
};

size_t opsIn(mlir::ModuleOp module) {
  size_t count = 0;
  module.walk([&](mlir::Operation *) { ++count; });
  return count;
}

/// Whether the function has a loop that computes by itself, without the
/// runtime's services.
bool computes(llvm::Function &function) {
  if (function.isDeclaration())
    return false;
  auto callsService = [](llvm::BasicBlock *block) {
    return llvm::any_of(*block, [](llvm::Instruction &instruction) {
      auto *call = llvm::dyn_cast<llvm::CallInst>(&instruction);
      return call && call->isIndirectCall();
    });
  };
  llvm::LoopInfo loops{llvm::DominatorTree(function)};
  return llvm::any_of(loops.getLoopsInPreorder(), [&](llvm::Loop *loop) {
    return llvm::none_of(loop->blocks(), callsService);
  });
}

Backend::Effort effortForEntries(llvm::Module &module) {
  return module.getInstructionCount() > kLongEntry &&
                 llvm::none_of(module, computes)
             ? Backend::Effort::Least
             : Backend::Effort::Usual;
}

} // namespace

std::string generateCode(mlir::ModuleOp source, llvm::StringRef target,
                         CodeFormat format) {
  std::lock_guard lock(generating);
  Backend &backend = Backend::get(target);
  llvm::LLVMContext context;
  context.setDiscardValueNames(true);
  std::unique_ptr<llvm::Module> module =
      translate(source, context, backend.machine());
  backend.optimize(*module);
  if (format == CodeFormat::Object)
    return backend.emitObject(*module);
  if (format == CodeFormat::Assembly)
    return emitMachineCode(*module, backend.machine(),
                           llvm::CodeGenFileType::AssemblyFile);
  std::string text;
  llvm::raw_string_ostream(text) << *module;
  return text;
}

void dropPrecompiled(mlir::ModuleOp module,
                     const llvm::StringSet<> &precompiled) {
  for (auto function : module.getOps<mlir::FunctionOpInterface>()) {
    if (!precompiled.contains(function.getName()))
      continue;
    function.eraseBody();
    if (auto lowered = mlir::dyn_cast<mlir::LLVM::LLVMFuncOp>(*function))
      lowered.setLinkage(mlir::LLVM::Linkage::External);
  }
}

std::vector<std::string> generateObjects(mlir::ModuleOp entries,
                                         llvm::StringRef target,
                                         const llvm::StringSet<> &precompiled) {
  std::lock_guard lock(generating);
  dropPrecompiled(entries, precompiled);
  std::vector<Unit> units = takeUnits(entries);
  SharedObjects &shared = SharedObjects::of(target);

  std::vector<std::string> objects(units.size() + 1);
  struct Job {
    mlir::ModuleOp module;
    std::string *object;
    size_t ops = opsIn(module);
  };
  std::vector<Job> jobs{{entries, &objects.back()}};
  for (auto [unit, object] : llvm::zip(units, objects))
    if ((object = shared.find(unit)).empty())
      jobs.push_back({*unit.module, &object});
  llvm::stable_sort(jobs, [](Job a, Job b) { return a.ops > b.ops; });

  // Guards the next job, MLIR's context and the table of back ends.
  std::mutex turn;
  auto next = jobs.begin();
  auto work = [&](size_t thread) {
    for (std::unique_lock mine(turn); next != jobs.end(); mine.lock()) {
      Job job = *next++;
      Backend *backend = &Backend::get(target, Backend::Effort::Usual, thread);
      llvm::LLVMContext context;
      context.setDiscardValueNames(true);
      std::unique_ptr<llvm::Module> module =
          translate(job.module, context, backend->machine());
      if (job.module == entries)
        backend = &Backend::get(target, effortForEntries(*module), thread);
      mine.unlock();
      backend->optimize(*module);
      *job.object = backend->emitObject(*module);
    }
  };
  size_t ops = 0;
  for (const Job &job : jobs)
    ops += job.ops;
  size_t threads =
      std::min<size_t>({jobs.size(), ops / kOpsPerThread,
                        llvm::hardware_concurrency().compute_thread_count()});
  // The threads end with this call, so a later fork misses none.
  std::vector<std::future<void>> helpers;
  for (size_t thread = 1; thread < threads; ++thread)
    helpers.push_back(std::async(std::launch::async, work, thread));
  work(0);
  for (std::future<void> &helper : helpers)
    helper.get();

  for (auto [unit, object] : llvm::zip(units, objects))
    shared.keep(unit, object);
  return objects;
}

} // namespace mlarr
