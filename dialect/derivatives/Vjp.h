// Reverse-mode derivatives: what a rule sees, and how it joins its op.
#pragma once

#include "dialect/ir/Expr.h"

namespace mlarr {

/// The gradient of each input; a null or missing entry is zero. An entry may
/// keep the axes along which its input broadcast, and may have any dtype: the
/// pass sums and casts it.
using Grads = Exprs;

/// One op on the way back. Rules emit mlarr ops, so they can be differentiated
/// again; a rule for an op with regions may emit `mlarr.gradient` in new ones.
struct Vjp {
  /// The operands, then the values that the regions capture.
  Exprs inputs;
  Exprs results;
  /// Of the results' types. Null where no gradient arrives, but not all are.
  Exprs cotangents;
  /// Gradients of the other inputs are dropped, so a rule may skip them.
  llvm::SmallVector<bool> wanted;

  Expr input(unsigned position = 0) const { return inputs[position]; }
  Expr result() const { return results.front(); }
  Expr cotangent() const { return cotangents.front(); }
  mlir::ImplicitLocOpBuilder &builder() const { return result().builder(); }
};

} // namespace mlarr

#include "dialect/ir/Interfaces.h.inc"

namespace mlarr {

struct EveryInput {
  bool operator()(mlir::Operation *, unsigned) const { return true; }
};

template <typename Op, typename Rule, typename Filter>
struct VjpModel
    : VjpOpInterface::ExternalModel<VjpModel<Op, Rule, Filter>, Op> {
  Grads pullBack(mlir::Operation *op, const Vjp &vjp) const {
    if constexpr (std::is_invocable_v<Rule, const Vjp &>)
      return Rule()(vjp);
    else
      return Rule()(mlir::cast<Op>(op), vjp);
  }
  bool passesGradientTo(mlir::Operation *op, unsigned position) const {
    return Filter()(mlir::cast<Op>(op), position);
  }
};

/// `Rule` is a lambda without captures, from `(const Vjp &)` or
/// `(Op, const Vjp &)` to `Grads`. `Filter` implements `passesGradientTo`.
template <typename Op, typename Rule, typename Filter = EveryInput>
void defVjp(mlir::MLIRContext &context, Rule, Filter = {}) {
  Op::template attachInterface<VjpModel<Op, Rule, Filter>>(context);
}

/// For each element, the product of the others along `axis`. It divides by
/// nothing, so it is right at zeros to every order.
Expr productOfOthers(Expr x, int64_t axis);

void defineElementwiseVjps(mlir::MLIRContext &context);
void defineFunctionVjps(mlir::MLIRContext &context);
void defineRandomVjps(mlir::MLIRContext &context);
void defineControlFlowVjps(mlir::MLIRContext &context);
void defineAxisVjps(mlir::MLIRContext &context);
void defineLayerVjps(mlir::MLIRContext &context);
void defineLayoutVjps(mlir::MLIRContext &context);
void defineMatrixVjps(mlir::MLIRContext &context);
void defineSparseVjps(mlir::MLIRContext &context);

void registerDerivatives(mlir::DialectRegistry &registry);

} // namespace mlarr
