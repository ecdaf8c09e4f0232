#include "lowering/cpu/Passes.h"
#include "lowering/cpu/Services.h"
#include "runtime/include/mlarr/kernel_abi.h"

#include "llvm/ADT/SetVector.h"

#include <cstddef>

using namespace mlir;

namespace mlarr {

#define GEN_PASS_DEF_MARKSTEPS
#include "lowering/cpu/Passes.h.inc"

namespace {

/// A loop nest or a call. A loop or a branch around those is not one itself.
void collectSteps(Operation *parent, SmallVector<Operation *> &steps) {
  for (Region &region : parent->getRegions())
    for (Operation &op : region.getOps()) {
      if (isa<scf::ParallelOp, func::CallOp>(op)) {
        steps.push_back(&op);
        continue;
      }
      size_t before = steps.size();
      collectSteps(&op, steps);
      // An inner loop of a serial nest is part of that nest.
      if (isa<LoopLikeOpInterface>(op) &&
          llvm::none_of(llvm::drop_begin(steps, before),
                        llvm::IsaPred<scf::ParallelOp>)) {
        steps.truncate(before);
        steps.push_back(&op);
      }
    }
}

std::string labelOf(Operation *step) {
  llvm::SmallSetVector<unsigned, 8> lines;
  step->walk<WalkOrder::PreOrder>([&](Operation *op) {
    // A constant may have come from anywhere.
    if (!op->hasTrait<OpTrait::ConstantLike>())
      op->getLoc()->walk([&](Location part) {
        if (auto place = dyn_cast<FileLineColLoc>(part))
          lines.insert(place.getLine());
        return WalkResult::advance();
      });
  });
  std::string label;
  llvm::raw_string_ostream stream(label);
  llvm::interleave(lines, stream, " ");
  return label;
}

struct MarkStepsPass : impl::MarkStepsBase<MarkStepsPass> {
  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    llvm::StringMap<LLVM::GlobalOp> strings;
    auto addressOf = [&](Emitter &e, StringRef text) -> Value {
      LLVM::GlobalOp &global = strings[text];
      if (!global) {
        global = stringConstant(e.loc, "label" + std::to_string(strings.size()),
                                text);
        symbols.insert(global);
      }
      return e.create<LLVM::AddressOfOp>(global);
    };
    Type pointer = LLVM::LLVMPointerType::get(&getContext());
    auto type = LLVM::LLVMFunctionType::get(
        LLVM::LLVMVoidType::get(&getContext()), pointer);
    for (auto function : getOperation().getOps<func::FuncOp>()) {
      if (!function.isPublic())
        continue;
      SmallVector<Operation *> steps;
      collectSteps(function, steps);
      auto builder = OpBuilder::atBlockBegin(&function.front());
      Emitter e(builder, function.getLoc());
      Value mark = callService(e, offsetof(MlarrServices, routine), pointer,
                               addressOf(e, "mlarr.mark"));
      for (Operation *step : steps) {
        builder.setInsertionPoint(step);
        e.create<LLVM::CallOp>(type,
                               ValueRange{mark, addressOf(e, labelOf(step))});
      }
    }
  }
};

} // namespace
} // namespace mlarr
