#include "lowering/aot/Constants.h"

#include "dialect/ir/Dialect.h"

using namespace mlir;

namespace mlarr {
namespace {

bool isSizeOrPlainTensor(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return !tensor || (tensor.hasStaticShape() && !tensor.getEncoding());
}

/// A size that comes from data is safe to use only after the checks on it.
bool canRunEarly(Operation *op) {
  return op->getNumResults() > 0 && !isa<ToSizeOp>(op) &&
         llvm::all_of(op->getResultTypes(), isSizeOrPlainTensor) &&
         isMemoryEffectFree(op);
}

} // namespace

Constants findConstants(func::FuncOp function) {
  Constants constants;
  for (BlockArgument argument : function.getArguments())
    if (function.getArgAttr(argument.getArgNumber(), kConstantArgument) &&
        isSizeOrPlainTensor(argument.getType()))
      constants.insert(argument);
  auto isConstant = [&](Value value) { return constants.contains(value); };
  function.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (!canRunEarly(op) || !llvm::all_of(inputsOf(op), isConstant))
      return WalkResult::advance();
    constants.insert(op->result_begin(), op->result_end());
    return WalkResult::skip();
  });
  return constants;
}

} // namespace mlarr
