#include "lowering/object/Partition.h"

#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/Bitcode/BitcodeWriter.h"

namespace mlarr {
namespace {

/// Every part costs a millisecond or two, whatever it holds.
size_t partsFor(size_t instructions) {
  return instructions < 600     ? 1
         : instructions < 8000  ? 2
         : instructions < 32000 ? 4
                                : 8;
}

} // namespace

Partition::Partition(llvm::Module &module) : original(module) {
  std::vector<std::pair<size_t, llvm::Function *>> functions;
  size_t total = 0;
  for (llvm::Function &function : module)
    if (!function.isDeclaration())
      total += functions.emplace_back(function.getInstructionCount(), &function)
                   .first;
  count = std::clamp<size_t>(functions.size(), 1, partsFor(total));
  if (count == 1)
    return;

  // The largest first, each to the part that has least.
  llvm::stable_sort(functions,
                    [](auto a, auto b) { return a.first > b.first; });
  std::vector<size_t> loads(count);
  for (auto [instructions, function] : functions) {
    auto least = llvm::min_element(loads);
    *least += instructions;
    partOf[function->getName()] = least - loads.begin();
    if (function->hasLocalLinkage()) {
      function->setLinkage(llvm::GlobalValue::ExternalLinkage);
      function->setVisibility(llvm::GlobalValue::HiddenVisibility);
    }
  }
  llvm::raw_svector_ostream stream(bitcode);
  llvm::WriteBitcodeToFile(module, stream);
}

void Partition::keepOnly(size_t part, llvm::Module &module) const {
  for (llvm::Function &function : module)
    if (auto owner = partOf.find(function.getName());
        owner != partOf.end() && owner->second != part)
      function.deleteBody();
}

void Partition::visit(size_t part,
                      llvm::function_ref<void(llvm::Module &)> body) const {
  if (part == 0) {
    keepOnly(part, original);
    return body(original);
  }
  llvm::LLVMContext context;
  context.setDiscardValueNames(true);
  std::unique_ptr<llvm::Module> copy = llvm::cantFail(
      llvm::getLazyBitcodeModule({bitcode.str(), "kernel"}, context));
  keepOnly(part, *copy);
  llvm::cantFail(copy->materializeAll());
  body(*copy);
}

} // namespace mlarr
