#include "lowering/graph/Residuals.h"

#include "dialect/ir/Expr.h"
#include "lowering/graph/Traversal.h"

using namespace mlir;

namespace mlarr {
namespace {

using ValueSet = DenseSet<Value>;

/// Whether it surrounds a tensor with one value, for sliding windows.
bool isPadding(Operation *op) {
  auto update = dyn_cast<UpdateOp>(op);
  return update && uniformValue(update.getInput()) &&
         llvm::any_of(op->getUsers(), llvm::IsaPred<WindowsOp>);
}

/// Its result is no better to keep than its operands: a view, or a size.
bool isTransparent(Operation *op) {
  return isa<ReshapeOp, TransposeOp, BroadcastToOp, WindowsOp, IotaOp,
             FromSizeOp>(op) ||
         isPadding(op) || op->hasTrait<OpTrait::ConstantLike>() ||
         !llvm::all_of(op->getResultTypes(), llvm::IsaPred<RankedTensorType>);
}

/// It fuses into its users at little cost.
bool isCheap(Operation *op) {
  return isTransparent(op) || isa<SliceOp>(op) ||
         (op->hasTrait<Broadcasting>() && !op->hasTrait<Expensive>());
}

/// Adds the op's results to `available` if they are cheap to get from it.
void propagate(Operation *op, ValueSet &available) {
  auto isAvailable = [&](Value value) {
    return available.contains(value) || !isa<RankedTensorType>(value.getType());
  };
  if (isCheap(op) && llvm::all_of(op->getOperands(), isAvailable))
    available.insert(op->result_begin(), op->result_end());
}

/// Whether the operands that are not free take less memory than the result,
/// because they broadcast or the op widens them.
bool growsData(Operation *op, const ValueSet &free) {
  if (!op->hasTrait<Broadcasting>() || !isCheap(op))
    return false;
  auto longAxes = [](Value tensor) {
    return llvm::count_if(cast<ShapedType>(tensor.getType()).getShape(),
                          [](int64_t size) { return size != 1; });
  };
  Value result = op->getResult(0);
  int64_t bytesPerElement = 0;
  for (Value operand : op->getOperands())
    if (!free.contains(operand) && longAxes(operand) == longAxes(result))
      bytesPerElement += itemSize(dtypeOfTensor(operand));
  return bytesPerElement < itemSize(dtypeOfTensor(result));
}

/// Adds each tensor from which several needed ones follow cheaply, such as the
/// input of an activation that is written out.
void addCommonSources(ValueSet &needed, const ValueSet &free) {
  ValueSet passed, common;
  for (Value value : needed)
    while (Operation *op = value.getDefiningOp()) {
      SmallVector<Value> sources(op->getOperands());
      llvm::erase_if(sources, [&](Value x) { return free.contains(x); });
      if (!op->hasTrait<Broadcasting>() || !isCheap(op) ||
          sources.size() != 1 || sources[0].getType() != value.getType())
        break;
      value = sources[0];
      if (needed.contains(value))
        break;
      if (!passed.insert(value).second) {
        common.insert(value);
        break;
      }
    }
  needed.insert(common.begin(), common.end());
}

} // namespace

SmallVector<Value> chooseResiduals(Block &body,
                                   const DenseSet<Operation *> &forward,
                                   const ValueSet &given, ValueRange roots) {
  ValueSet available = given;
  for (Operation &op : body)
    propagate(&op, available);

  // The backward pass reaches into the forward pass up to these values.
  ValueSet needed;
  ancestorsOf(roots, [&](Value value) {
    Operation *op = value.getDefiningOp();
    if (given.contains(value))
      return true;
    if (!forward.contains(op) || isTransparent(op) ||
        available.contains(value) || growsData(op, available))
      return false;
    needed.insert(value);
    return true;
  });

  addCommonSources(needed, available);

  // Each residual may make later ones cheap to recompute.
  SmallVector<Value> residuals;
  for (Operation &op : body) {
    propagate(&op, available);
    for (Value result : op.getResults())
      if (needed.contains(result) && available.insert(result).second)
        residuals.push_back(result);
  }
  return residuals;
}

} // namespace mlarr
