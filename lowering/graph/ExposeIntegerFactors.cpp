#include "dialect/ir/Filters.h"
#include "lowering/graph/Integers.h"
#include "lowering/graph/Passes.h"

using namespace mlir;

namespace mlarr {

#define GEN_PASS_DEF_EXPOSEINTEGERFACTORS
#include "lowering/graph/Passes.h.inc"

namespace {

bool isDenseWithElements(Value tensor) {
  auto type = cast<RankedTensorType>(tensor.getType());
  return !type.getEncoding() && !llvm::is_contained(type.getShape(), 0);
}

/// The same elements before their cast. They are arranged where `tensor` was,
/// so what stood outside a loop stays there.
Value integersOf(Value tensor) {
  Operation *op = tensor.getDefiningOp();
  if (isa<CastOp>(op))
    return op->getOperand(0);
  Value source = integersOf(op->getOperand(0));
  Operation *copy = OpBuilder(op).clone(*op);
  copy->setOperand(0, source);
  Type element = cast<ShapedType>(source.getType()).getElementType();
  copy->getResult(0).setType(cast<ShapedType>(tensor.getType()).clone(element));
  return copy->getResult(0);
}

bool multipliesIntegers(Operation *op) {
  auto isMatrix = [](Type type) {
    auto tensor = cast<RankedTensorType>(type);
    return tensor.getRank() == 2 && !tensor.getEncoding();
  };
  bool isProduct = isa<PackedFilterOp>(op) ||
                   (isa<MatmulOp>(op) && isMatrix(op->getResult(0).getType()));
  return isProduct && isCastFrom(op->getOperand(0), kIntegerInputs) &&
         isCastFrom(op->getOperand(1), kIntegerWeights);
}

void exposeCasts(Operation *product) {
  ImplicitLocOpBuilder builder(product->getLoc(), product);
  Expr input(builder, integersOf(product->getOperand(0)));
  Expr weight(builder, integersOf(product->getOperand(1)));
  input = castTo(input, DType::Float32);
  if (isa<PackedFilterOp>(product)) {
    product->setOperand(0, input);
    product->setOperand(1, castTo(weight, DType::Float32));
    return;
  }
  Expr panels = castTo(panelsOf(weight), DType::Float32);
  Expr packed = packedFilter(Sliding(), input, panels, weight.size(1));
  Value result = product->getResult(0);
  result.replaceAllUsesWith(withType(packed, result.getType()));
  product->erase();
}

struct ExposeIntegerFactors
    : impl::ExposeIntegerFactorsBase<ExposeIntegerFactors> {
  void runOnOperation() override {
    for (auto function : getOperation().getOps<func::FuncOp>()) {
      SmallVector<Operation *> products;
      function.walk([&](Operation *op) {
        if (multipliesIntegers(op))
          products.push_back(op);
      });
      llvm::for_each(products, exposeCasts);
      if (!products.empty())
        simplify(function);
    }
  }
};

} // namespace

bool isCastFrom(Value tensor, ArrayRef<DType> dtypes) {
  Operation *op = tensor.getDefiningOp();
  if (!isa_and_present<CastOp, ReshapeOp, TransposeOp, SliceOp, GatherOp>(op) ||
      dtypeOfTensor(tensor) != DType::Float32 || !isDenseWithElements(tensor))
    return false;
  Value source = op->getOperand(0);
  if (!isa<CastOp>(op))
    return isCastFrom(source, dtypes);
  return isDenseWithElements(source) &&
         llvm::is_contained(dtypes, dtypeOfTensor(source));
}

} // namespace mlarr
