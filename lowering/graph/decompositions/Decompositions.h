// The table of rewrites behind `mlarr-decompose-ops`.
#pragma once

#include "dialect/ir/Expr.h"

namespace mlarr {

class Decompositions {
public:
  /// `rule(op, operands)` gives the op's results, or none to keep the op. They
  /// may be composites again, and may have any dtype: the pass casts them.
  template <typename Op>
  void add(Exprs (*rule)(Op, const Exprs &)) {
    rules[mlir::TypeID::get<Op>()] = [rule](mlir::Operation *op,
                                            const Exprs &operands) {
      return rule(mlir::cast<Op>(op), operands);
    };
  }

  Exprs decompose(mlir::ImplicitLocOpBuilder &builder,
                  mlir::Operation *op) const {
    auto rule = rules.find(op->getName().getTypeID());
    if (rule == rules.end())
      return {};
    return rule->second(op, asExprs(builder, op->getOperands()));
  }

private:
  llvm::DenseMap<mlir::TypeID,
                 std::function<Exprs(mlir::Operation *, const Exprs &)>>
      rules;
};

void addNetworkDecompositions(Decompositions &table);
void addLayerDecompositions(Decompositions &table);
void addIndexingDecompositions(Decompositions &table);
void addMatrixDecompositions(Decompositions &table);
void addRandomDecompositions(Decompositions &table);
void addTapDecompositions(Decompositions &table);

/// Whether a `gather` or `scatter` has the form that back ends accept.
template <typename Op>
bool hasPrimitiveIndices(Op op) {
  return op.getMode() == "clip" &&
         llvm::all_of(op.getIndices(), [](mlir::Value index) {
           return dtypeOfTensor(index) == DType::Int64;
         });
}

} // namespace mlarr
