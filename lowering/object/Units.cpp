#include "lowering/object/Units.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/xxhash.h"

using namespace mlir;

namespace mlarr {
namespace {

/// Calls `visit` on each symbol that `root` uses. It returns the symbol to use
/// from then on.
void visitSymbols(Operation *root, function_ref<StringAttr(StringAttr)> visit) {
  auto visited = [&](FlatSymbolRefAttr symbol) {
    StringAttr name = visit(symbol.getAttr());
    return name == symbol.getAttr() ? symbol : FlatSymbolRefAttr::get(name);
  };
  root->walk([&](Operation *op) {
    if (auto address = dyn_cast<LLVM::AddressOfOp>(op))
      address.setGlobalNameAttr(visited(address.getGlobalNameAttr()));
    else if (auto call = dyn_cast<LLVM::CallOp>(op); call && call.getCallee())
      call.setCalleeAttr(visited(call.getCalleeAttr()));
  });
}

/// A context keeps one copy of each name, type and attribute, so their
/// addresses stand for them.
std::string digestOf(LLVM::LLVMFuncOp function) {
  std::vector<uintptr_t> words;
  DenseMap<const void *, uintptr_t> numbers;
  auto add = [&](auto uniqued) {
    words.push_back(reinterpret_cast<uintptr_t>(uniqued.getAsOpaquePointer()));
  };
  auto addLocal = [&](const void *local) {
    words.push_back(numbers.try_emplace(local, numbers.size()).first->second);
  };
  auto addValues = [&](ValueRange values) {
    words.push_back(values.size());
    for (Value value : values) {
      addLocal(value.getAsOpaquePointer());
      add(value.getType());
    }
  };
  NamedAttrList attributes(function->getAttrDictionary());
  attributes.erase(function.getSymNameAttrName());
  add(attributes.getDictionary(function.getContext()));
  for (Block &block : function.getBody()) {
    addLocal(&block);
    addValues(block.getArguments());
    for (Operation &op : block) {
      add(op.getName());
      add(op.getAttrDictionary());
      addValues(op.getOperands());
      addValues(op.getResults());
      llvm::for_each(op.getSuccessors(), addLocal);
    }
  }
  llvm::XXH128_hash_t hash =
      llvm::xxh3_128bits({reinterpret_cast<const uint8_t *>(words.data()),
                          words.size() * sizeof(uintptr_t)});
  return llvm::utohexstr(hash.high64) + "." + llvm::utohexstr(hash.low64);
}

} // namespace

std::vector<Unit> takeUnits(ModuleOp module) {
  DenseMap<StringAttr, LLVM::LLVMFuncOp> functions;
  for (auto function : module.getOps<LLVM::LLVMFuncOp>())
    functions[function.getSymNameAttr()] = function;

  SmallVector<std::pair<LLVM::LLVMFuncOp, bool>> taken;
  DenseMap<StringAttr, StringAttr> newNames;
  for (auto function : module.getOps<LLVM::LLVMFuncOp>()) {
    if (function.getLinkage() != LLVM::Linkage::Internal)
      continue;
    function.setLinkage(LLVM::Linkage::External);
    function.setVisibility_(LLVM::Visibility::Hidden);
    bool usesGlobal = false, isLeaf = true;
    visitSymbols(function, [&](StringAttr name) {
      LLVM::LLVMFuncOp callee = functions.lookup(name);
      usesGlobal |= !callee;
      isLeaf &= callee && callee.isExternal();
      return name;
    });
    if (isLeaf) {
      auto name =
          StringAttr::get(module.getContext(), "shared." + digestOf(function));
      newNames[function.getSymNameAttr()] = name;
      function.setSymNameAttr(name);
      if (!functions.try_emplace(name, function).second)
        continue;
    }
    if (!usesGlobal)
      taken.emplace_back(function, isLeaf);
  }

  auto declareCallees = [&](ModuleOp user) {
    llvm::SetVector<LLVM::LLVMFuncOp> callees;
    visitSymbols(user, [&](StringAttr old) {
      StringAttr name = newNames.lookup(old) ? newNames.lookup(old) : old;
      if (LLVM::LLVMFuncOp callee = functions.lookup(name))
        callees.insert(callee);
      return name;
    });
    for (LLVM::LLVMFuncOp callee : callees)
      if (callee->getParentOp() != user)
        user.push_back(callee.cloneWithoutRegions());
  };
  std::vector<Unit> units;
  for (auto [function, isLeaf] : taken) {
    units.push_back({ModuleOp::create(function.getLoc()),
                     isLeaf ? function.getName().str() : ""});
    function->remove();
    units.back().module->push_back(function);
  }
  // What is left under the name of a unit is a copy of it.
  for (auto function :
       llvm::make_early_inc_range(module.getOps<LLVM::LLVMFuncOp>()))
    if (functions.lookup(function.getSymNameAttr()) != function)
      function.erase();
  for (Unit &unit : units)
    declareCallees(*unit.module);
  declareCallees(module);
  return units;
}

} // namespace mlarr
