#include "dialect/ir/Expr.h"
#include "lowering/aot/Constants.h"
#include "lowering/aot/Passes.h"
#include "lowering/graph/Integers.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace mlarr {

#define GEN_PASS_DEF_FOLDSCALES
#include "lowering/aot/Passes.h.inc"

namespace {

/// An op on (input, weight, optional bias) in which each channel of the result
/// is linear in one slice of the weight.
struct Layer {
  Operation *op;
  int64_t weightAxis, resultAxis;
};

RankedTensorType typeOf(Value tensor) {
  return cast<RankedTensorType>(tensor.getType());
}

std::optional<Layer> asLayer(Operation *op) {
  if (isa<ConvolutionOp>(op))
    return Layer{op, 0, 1};
  if (auto up = dyn_cast<DeconvolutionOp>(op); up && up.getGroups() == 1)
    return Layer{op, 1, 1};
  if (!isa<FullyConnectedOp, MatmulOp>(op) ||
      typeOf(op->getOperand(1)).getRank() != 2)
    return std::nullopt;
  return Layer{op, isa<MatmulOp>(op), typeOf(op->getResult(0)).getRank() - 1};
}

/// The only use of the tensor's elements, if there is just one.
OpOperand *soleUse(Value tensor) {
  auto uses = llvm::make_filter_range(tensor.getUses(), [](OpOperand &use) {
    return !isa<tensor::DimOp>(use.getOwner());
  });
  return llvm::hasSingleElement(uses) ? &*uses.begin() : nullptr;
}

/// Whether `tensor` varies only along `axis` of the type that it broadcasts to.
bool variesOnlyAlong(Value tensor, RankedTensorType full, int64_t axis) {
  ArrayRef<int64_t> shape = typeOf(tensor).getShape();
  int64_t first = full.getRank() - shape.size();
  return llvm::all_of(llvm::enumerate(shape), [&](auto size) {
    return size.value() == 1 || first + int64_t(size.index()) == axis;
  });
}

/// The uses, one after another, that only scale or shift the layer's channels.
SmallVector<OpOperand *> findSteps(Layer layer, const Constants &constants) {
  SmallVector<OpOperand *> steps;
  Value current = layer.op->getResult(0);
  int64_t axis = layer.resultAxis;
  while (OpOperand *use = soleUse(current)) {
    Operation *user = use->getOwner();
    if (user->getBlock() != layer.op->getBlock())
      break;
    if (auto transpose = dyn_cast<TransposeOp>(user)) {
      axis =
          llvm::find(transpose.getAxes(), axis) - transpose.getAxes().begin();
    } else {
      bool isLinear =
          isa<AddOp, MultiplyOp>(user) ||
          (isa<SubtractOp, DivideOp>(user) && use->getOperandNumber() == 0);
      if (!isLinear || user->getResult(0).getType() != current.getType())
        break;
      Value other = user->getOperand(1 - use->getOperandNumber());
      if (!constants.contains(other) ||
          !variesOnlyAlong(other, typeOf(current), axis))
        break;
      steps.push_back(use);
    }
    current = user->getResult(0);
  }
  return steps;
}

/// Moves the ops that compute `value` in front of `point`, where they are not.
void computeBefore(Value value, Operation *point) {
  Operation *op = value.getDefiningOp();
  if (!op || op->getBlock() != point->getBlock() || op->isBeforeInBlock(point))
    return;
  for (Value input : inputsOf(op))
    computeBefore(input, point);
  op->moveBefore(point);
}

/// Gives the layer new operands. A product has no bias, so it gets an addition.
void replaceWeights(Layer layer, Expr weight, Expr bias) {
  Operation *op = layer.op;
  op->setOperand(1, weight);
  llvm::TypeSwitch<Operation *>(op)
      .Case<ConvolutionOp, DeconvolutionOp, FullyConnectedOp>(
          [&](auto biased) { biased.getBiasMutable().assign(bias.value()); })
      .Default([&](Operation *) {
        bias.builder().setInsertionPointAfter(op);
        Value product = op->getResult(0);
        auto sum =
            bias.builder().create<AddOp>(product.getType(), product, bias);
        product.replaceAllUsesExcept(sum, sum);
      });
}

void foldScales(Layer layer, const Constants &constants) {
  Operation *op = layer.op;
  Type element = typeOf(op->getResult(0)).getElementType();
  auto isConstant = [&](Value value) { return constants.contains(value); };
  ValueRange weights = op->getOperands().drop_front();
  while (weights.back().getType().isIndex())
    weights = weights.drop_back();
  if (!(element.isF32() || element.isF64()) ||
      !llvm::all_of(weights, isConstant))
    return;
  // Scaled, a quantized weight would no longer be integers.
  if (isCastFrom(weights[0], kIntegerWeights))
    return;
  SmallVector<OpOperand *> steps = findSteps(layer, constants);
  if (llvm::none_of(steps, [](OpOperand *use) {
        return isa<MultiplyOp, DivideOp>(use->getOwner());
      }))
    return;

  ImplicitLocOpBuilder builder(op->getLoc(), op);
  Expr weight(builder, weights[0]);
  Size channels = weight.size(layer.weightAxis);
  Expr scale = broadcastTo(weight.constant(1), channels);
  Expr bias = weights.size() > 1 ? Expr(builder, weights[1]) : zerosLike(scale);
  for (OpOperand *use : steps) {
    Operation *step = use->getOwner();
    Value other = step->getOperand(1 - use->getOperandNumber());
    computeBefore(other, op);
    Size count = builder.getIndexAttr(typeOf(other).getNumElements());
    Expr vector = reshape(Expr(builder, other), count);
    if (isa<AddOp, SubtractOp>(step)) {
      bias = isa<AddOp>(step) ? bias + vector : bias - vector;
    } else {
      for (Expr *part : {&scale, &bias})
        *part = isa<MultiplyOp>(step) ? *part * vector : *part / vector;
    }
    step->getResult(0).replaceAllUsesWith(use->get());
    step->erase();
  }
  Sizes along(weight.rank(), builder.getIndexAttr(1));
  along[layer.weightAxis] = channels;
  replaceWeights(layer, weight * reshape(scale, along), bias);
}

struct FoldScales : impl::FoldScalesBase<FoldScales> {
  void runOnOperation() override {
    for (auto function : getOperation().getOps<func::FuncOp>()) {
      Constants constants = findConstants(function);
      SmallVector<Layer> layers;
      function.walk([&](Operation *op) {
        std::optional<Layer> layer = asLayer(op);
        if (layer && !constants.contains(op->getResult(0)))
          layers.push_back(*layer);
      });
      for (Layer layer : layers)
        foldScales(layer, constants);
    }
  }
};

} // namespace
} // namespace mlarr
