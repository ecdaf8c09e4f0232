#include "lowering/cpu/FunctionTable.h"

using namespace mlir;

namespace mlarr {

func::FuncOp FunctionTable::intern(func::FuncOp function,
                                   const std::string &prefix) {
  llvm::hash_code hash(0);
  function.getBody().walk([&](Operation *op) {
    hash =
        llvm::hash_combine(hash, OperationEquivalence::computeHash(
                                     op, OperationEquivalence::ignoreHashValue,
                                     OperationEquivalence::ignoreHashValue,
                                     OperationEquivalence::IgnoreLocations));
  });
  SmallVector<func::FuncOp> &similar = known[hash];
  for (func::FuncOp other : similar)
    if (OperationEquivalence::isRegionEquivalentTo(
            &function.getBody(), &other.getBody(),
            OperationEquivalence::IgnoreLocations)) {
      function.erase();
      return other;
    }
  function.setName(prefix + std::to_string(count++));
  symbols.insert(function);
  return similar.emplace_back(function);
}

} // namespace mlarr
