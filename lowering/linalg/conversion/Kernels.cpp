// The loops of a sparsified kernel join the function.

#include "lowering/linalg/conversion/Loops.h"

using namespace mlir;

namespace mlarr::conversion {
namespace {

Value asArgument(Converter &c, Value input, MemRefType type) {
  Tensor tensor = c[input];
  Vals sizes = type.getRank() == 1 ? Vals{tensor.count(c.e)} : tensor.sizes;
  return denseView(c.e, flatBuffer(c, tensor), type, sizes);
}

} // namespace

LogicalResult convert(Converter &c, KernelOp op) {
  Block &body = op.getBody().front();
  Operation *end = body.getTerminator();
  if (!llvm::all_of(end->getOperandTypes(), llvm::IsaPred<MemRefType>))
    return op.emitOpError("needs loops; run mlarr-sparsify-pipeline first");
  for (auto [input, argument] :
       llvm::zip(op.getInputs(), body.getArguments())) {
    auto type = dyn_cast<MemRefType>(argument.getType());
    argument.replaceAllUsesWith(type ? asArgument(c, input, type) : input);
  }
  op->getBlock()->getOperations().splice(op->getIterator(),
                                         body.getOperations(), body.begin(),
                                         end->getIterator());
  for (auto [result, buffer] : llvm::zip(op.getResults(), end->getOperands()))
    c.define(result,
             asTensor(c, buffer, dtypeOfTensor(result), sizesOf(c.e, buffer)));
  return success();
}

} // namespace mlarr::conversion
