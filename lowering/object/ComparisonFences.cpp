#include "lowering/object/ComparisonFences.h"

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/PatternMatch.h"

namespace mlarr {

ComparisonFences::ComparisonFences(llvm::Module &module) : module(module) {
  using namespace llvm::PatternMatch;
  for (llvm::Function &function : module)
    for (llvm::Instruction &instruction : llvm::instructions(function)) {
      auto *comparison = llvm::dyn_cast<llvm::FCmpInst>(&instruction);
      // Only the tests of order are not commutative.
      if (!comparison || comparison->isCommutative() ||
          match(comparison->getOperand(1), m_NonZeroFP()))
        continue;
      llvm::IRBuilder<> builder(comparison);
      for (llvm::Use &operand : comparison->operands())
        if (!llvm::isa<llvm::Constant>(operand))
          operand = builder.CreateArithmeticFence(operand, operand->getType());
    }
}

ComparisonFences::~ComparisonFences() {
  for (llvm::Function &function : llvm::make_early_inc_range(module)) {
    if (function.getIntrinsicID() != llvm::Intrinsic::arithmetic_fence)
      continue;
    while (!function.use_empty()) {
      auto *fence = llvm::cast<llvm::CallInst>(function.user_back());
      fence->replaceAllUsesWith(fence->getArgOperand(0));
      fence->eraseFromParent();
    }
    function.eraseFromParent();
  }
}

} // namespace mlarr
