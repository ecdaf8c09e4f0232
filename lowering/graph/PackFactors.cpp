#include "dialect/ir/Filters.h"
#include "dialect/rules/Rules.h"
#include "lowering/aot/Constants.h"
#include "lowering/graph/Passes.h"
#include "lowering/graph/Traversal.h"

using namespace mlir;

namespace mlarr {

#define GEN_PASS_DEF_PACKFACTORS
#include "lowering/graph/Passes.h.inc"

namespace {

/// Up to three rows read the matrix as fast without packing.
bool suitsPanels(MatmulOp product) {
  RankedTensorType left = product.getLhs().getType();
  RankedTensorType right = product.getRhs().getType();
  auto isAtLeast = [](int64_t size, int64_t least) {
    return ShapedType::isDynamic(size) || size >= least;
  };
  return left.getRank() == 2 && right.getRank() == 2 && !left.getEncoding() &&
         !right.getEncoding() && !product.getType().getEncoding() &&
         (right.getElementType().isF32() || right.getElementType().isF64()) &&
         isAtLeast(left.getDimSize(0), 4) &&
         isAtLeast(right.getDimSize(1), rules::kPanelWidth);
}

/// Packs the right factor before `point`, if it is known there.
void packBefore(MatmulOp product, Operation *point) {
  ImplicitLocOpBuilder builder(product.getLoc(), point);
  Expr matrix = outside(builder, point, product.getRhs());
  if (!matrix)
    return;
  Expr panels = panelsOf(matrix);
  Size columns = matrix.size(1);
  builder.setInsertionPoint(product);
  Expr packed =
      packedFilter(Sliding(), {builder, product.getLhs()}, panels, columns);
  product.replaceAllUsesWith(withType(packed, product.getType()).value());
  product.erase();
}

void packFactors(func::FuncOp function) {
  auto isConstant = [&](unsigned number) {
    return bool(function.getArgAttr(number, kConstantArgument));
  };
  Constants constants;
  if (llvm::any_of(llvm::seq(function.getNumArguments()), isConstant))
    constants = findConstants(function);
  SmallVector<std::pair<MatmulOp, Operation *>> places;
  function.walk([&](MatmulOp product) {
    if (!suitsPanels(product) || constants.contains(product.getLhs()))
      return;
    if (isa<LoopOp>(product->getParentOp()))
      places.push_back({product, product->getParentOp()});
    else if (constants.contains(product.getRhs()))
      places.push_back({product, product});
  });
  for (auto [product, point] : places)
    packBefore(product, point);
  if (!places.empty())
    simplify(function);
}

struct PackFactors : impl::PackFactorsBase<PackFactors> {
  void runOnOperation() override {
    llvm::for_each(getOperation().getOps<func::FuncOp>(), packFactors);
  }
};

} // namespace
} // namespace mlarr
