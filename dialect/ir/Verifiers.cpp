// Constraints of the ops that have no shape rule.
#include "dialect/ir/Dialect.h"
#include "dialect/rules/Error.h"

using namespace mlir;

namespace mlarr {
namespace {

template <typename Op>
LogicalResult verifyFailure(Op op) {
  if (op.getKind() > static_cast<uint32_t>(ErrorKind::LinAlg))
    return op.emitOpError("has the unknown error kind ") << op.getKind();
  size_t placeholders = op.getMessage().count("{}");
  // Later ones are text, which may come from the user.
  if (placeholders < op.getValues().size())
    return op.emitOpError("needs a placeholder for each of its ")
           << op.getValues().size() << " values, got " << placeholders;
  return success();
}

/// Whether two tensor types differ at most in their encodings.
bool haveSameElements(Type a, Type b) {
  auto first = cast<ShapedType>(a), second = cast<ShapedType>(b);
  return first.getShape() == second.getShape() &&
         first.getElementType() == second.getElementType();
}

} // namespace

LogicalResult GradientOp::verify() {
  if (!areCompatibleResults(getOutputs().getTypes(),
                            getCotangents().getTypes()))
    return emitOpError("needs a cotangent of each output's type, got (")
           << getCotangents().getTypes() << ") for (" << getOutputs().getTypes()
           << ")";
  if (!llvm::equal(getVariables().getTypes(), getResultTypes(),
                   haveSameElements))
    return emitOpError("needs a result of each variable's type, got (")
           << getResultTypes() << ") for (" << getVariables().getTypes() << ")";
  for (auto [position, variable] : llvm::enumerate(getVariables()))
    if (!isa<BlockArgument>(variable) && !variable.getDefiningOp<WatchOp>())
      return emitOpError("variable ")
             << position << " must be a block argument or a result of watch";
  return success();
}

LogicalResult CheckOp::verify() { return verifyFailure(*this); }

LogicalResult RaiseOp::verify() { return verifyFailure(*this); }

LogicalResult LapackCallOp::verify() {
  if (llvm::count_if(getInputs().getTypes(), llvm::IsaPred<MemRefType>) !=
      std::ssize(getOffsets()))
    return emitOpError("needs one offset for each buffer");
  return success();
}

} // namespace mlarr
