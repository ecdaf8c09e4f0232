#include "dialect/derivatives/Vjp.h"
#include "lowering/graph/Passes.h"
#include "lowering/graph/Traversal.h"
#include "lowering/graph/decompositions/Decompositions.h"

using namespace mlir;

namespace mlarr {

#define GEN_PASS_DEF_DECOMPOSEOPS
#include "lowering/graph/Passes.h.inc"

namespace {

/// A composite's own derivative is more stable, and needs fewer residuals, than
/// the derivative of its parts.
bool isDifferentiatedWhole(Operation *op) {
  return op->hasTrait<Composite>() &&
         (op->hasTrait<NonDifferentiable>() || isa<VjpOpInterface>(op));
}

struct DecomposeOps : impl::DecomposeOpsBase<DecomposeOps> {
  using DecomposeOpsBase::DecomposeOpsBase;

  void runOnOperation() override {
    Decompositions table;
    addNetworkDecompositions(table);
    addLayerDecompositions(table);
    addIndexingDecompositions(table);
    addMatrixDecompositions(table);
    addRandomDecompositions(table);
    if (!beforeGradients)
      addTapDecompositions(table);

    auto expand = [&](ImplicitLocOpBuilder &builder,
                      Operation *op) -> Expansion {
      if (beforeGradients && isDifferentiatedWhole(op))
        return std::nullopt;
      Exprs results = table.decompose(builder, op);
      if (results.empty())
        return std::nullopt;
      for (auto [result, old] : llvm::zip(results, op->getResults()))
        result = withType(castTo(result, dtypeOfTensor(old)), old.getType());
      return asValues(results);
    };
    if (failed(expandOps(getOperation(), expand)))
      signalPassFailure();
  }
};

} // namespace
} // namespace mlarr
