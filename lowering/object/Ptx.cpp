#include "lowering/object/Ptx.h"

#include "lowering/cpu/Services.h"
#include "lowering/gpu/threads/Device.h"
#include "lowering/object/ComparisonFences.h"
#include "lowering/object/Machine.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IRReader/IRReader.h"
#include "llvm/Linker/Linker.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/TargetSelect.h"

#include <mutex>

namespace mlarr {
namespace {

/// The driver's assembler unrolls and schedules, so this only inlines libdevice
/// and removes what the lanes of a chunk compute alike.
constexpr char kDevicePipeline[] =
    "always-inline,globaldce,"
    "function(nvvm-intr-range,sroa,early-cse,simplifycfg,"
    "instcombine<no-verify-fixpoint>,loop-mssa(licm),simplifycfg,adce),"
    "globaldce";

/// PTX 7.8 is the first with sm_90, and every CUDA 12 driver reads it. The
/// default options round each operation, so that the assembler fuses none.
llvm::TargetMachine &deviceMachine(llvm::StringRef architecture) {
  static auto &machines =
      *new llvm::StringMap<std::unique_ptr<llvm::TargetMachine>>;
  if (machines.empty()) {
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
  }
  std::unique_ptr<llvm::TargetMachine> &machine = machines[architecture];
  if (!machine) {
    constexpr char kTriple[] = "nvptx64-nvidia-cuda";
    std::string error;
    machine.reset(llvm::TargetRegistry::lookupTarget(kTriple, error)
                      ->createTargetMachine(kTriple, architecture, "+ptx78", {},
                                            std::nullopt));
  }
  return *machine;
}

/// Their bodies could not be in the LLVM dialect when they were outlined, and
/// only its functions may have these attributes.
void markEntryPoints(mlir::ModuleOp module) {
  mlir::Builder builder(module);
  for (auto function : module.getOps<mlir::LLVM::LLVMFuncOp>()) {
    if (function.isExternal())
      continue;
    function->setAttr("nvvm.kernel", builder.getUnitAttr());
    if (auto threads = function->getAttrOfType<mlir::IntegerAttr>(kThreadsAttr))
      function->setAttr("nvvm.maxntid",
                        builder.getDenseI32ArrayAttr(threads.getInt()));
  }
}

/// Libdevice asks how it is compiled. LLVM's own answers would choose the
/// approximate square root and division.
void answerReflection(llvm::Module &module, llvm::StringRef architecture) {
  llvm::Function *reflect = module.getFunction("__nvvm_reflect");
  if (!reflect)
    return;
  for (llvm::User *user : llvm::make_early_inc_range(reflect->users())) {
    auto *call = llvm::cast<llvm::CallInst>(user);
    llvm::StringRef question;
    llvm::getConstantStringInfo(call->getArgOperand(0)->stripPointerCasts(),
                                question);
    int answer = question.starts_with("__CUDA_PREC_");
    if (question == "__CUDA_ARCH")
      answer = 10 * std::stoi(architecture.rsplit('_').second.str());
    call->replaceAllUsesWith(llvm::ConstantInt::get(call->getType(), answer));
    call->eraseFromParent();
  }
}

bool isUnresolved(const llvm::Function &function) {
  return function.isDeclaration() && !function.isIntrinsic() &&
         !function.use_empty();
}

void linkLibdevice(llvm::Module &module, llvm::StringRef path) {
  if (path.empty())
    failToGenerate("the kernel needs libdevice");
  llvm::SMDiagnostic diagnostic;
  std::unique_ptr<llvm::Module> library =
      llvm::getLazyIRFileModule(path, diagnostic, module.getContext());
  if (!library)
    failToGenerate("cannot read libdevice at " + path + ": " +
                   diagnostic.getMessage());
  library->setTargetTriple(module.getTargetTriple());
  library->setDataLayout(module.getDataLayout());
  auto makePrivate = [](llvm::Module &linked, const llvm::StringSet<> &names) {
    for (llvm::StringRef name : names.keys()) {
      llvm::GlobalValue *value = linked.getNamedValue(name);
      if (!value || value->isDeclaration())
        continue;
      value->setLinkage(llvm::GlobalValue::InternalLinkage);
      auto *function = llvm::dyn_cast<llvm::Function>(value);
      if (function && !function->hasFnAttribute(llvm::Attribute::NoInline))
        function->addFnAttr(llvm::Attribute::AlwaysInline);
    }
  };
  if (llvm::Linker::linkModules(module, std::move(library),
                                llvm::Linker::LinkOnlyNeeded, makePrivate))
    failToGenerate("cannot link libdevice at " + path);
}

} // namespace

std::string generateDeviceCode(mlir::ModuleOp source, llvm::StringRef libdevice,
                               CodeFormat format) {
  std::optional<device::Gpu> gpu = device::gpuOf(source);
  auto nested = source.lookupSymbol<mlir::ModuleOp>(kDeviceModuleName);
  if (!gpu || !nested)
    failToGenerate("the module has not been lowered for a GPU");
  markEntryPoints(nested);

  static std::mutex usingMachines;
  std::lock_guard lock(usingMachines);
  llvm::TargetMachine &machine = deviceMachine(gpu->architecture);
  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> module = translate(nested, context, machine);
  if (llvm::any_of(*module, isUnresolved)) {
    linkLibdevice(*module, libdevice);
    answerReflection(*module, gpu->architecture);
  }
  // LLVM would leave it for the driver to miss.
  if (auto missing = llvm::find_if(*module, isUnresolved);
      missing != module->end())
    failToGenerate("libdevice has no function " + missing->getName());

  Optimizer optimizer(machine);
  llvm::ModulePassManager passes;
  llvm::cantFail(optimizer.builder.parsePassPipeline(passes, kDevicePipeline));
  {
    ComparisonFences fences(*module);
    passes.run(*module, optimizer.modules);
  }
  if (format == CodeFormat::Assembly)
    return emitMachineCode(*module, machine,
                           llvm::CodeGenFileType::AssemblyFile);
  std::string text;
  llvm::raw_string_ostream(text) << *module;
  return text;
}

mlir::OwningOpRef<mlir::ModuleOp> hostSideOf(mlir::ModuleOp module,
                                             llvm::StringRef ptx) {
  mlir::OwningOpRef<mlir::ModuleOp> host =
      mlir::ModuleOp::create(module.getLoc());
  for (mlir::Operation &op : *module.getBody()) {
    auto global = mlir::dyn_cast<mlir::LLVM::GlobalOp>(op);
    if (global && global.getName() == kPtxName)
      host->push_back(stringConstant(op.getLoc(), kPtxName, ptx));
    else if (!mlir::isa<mlir::ModuleOp>(op))
      host->push_back(op.clone());
  }
  return host;
}

} // namespace mlarr
