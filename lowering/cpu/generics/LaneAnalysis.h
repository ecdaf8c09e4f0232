// How the values in a generic's body change along its innermost loop.
#pragma once

#include "lowering/cpu/generics/LoopNest.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlarr {

struct Variation {
  enum Kind {
    /// The same in every iteration.
    Uniform,
    /// A 64-bit integer that changes by a fixed step.
    Linear,
    /// A 64-bit integer that grows by 0 or 1, such as a clamped position.
    Clamped,
    Varying,
  } kind;
  /// The step of a `Uniform` or `Linear` value, if it is a constant.
  std::optional<int64_t> step = std::nullopt;
};

class LaneAnalysis {
public:
  explicit LaneAnalysis(const LoopNest &nest);

  Variation of(mlir::Value value) const;
  bool isUniform(mlir::Value value) const {
    return of(value).kind == Variation::Uniform;
  }
  /// How the offset that `load` reads from changes.
  Variation ofAddress(mlir::memref::LoadOp load) const;

  /// The loads that run along a row which an index from memory chooses.
  llvm::SmallVector<mlir::memref::LoadOp> lookedUpRows() const;

  /// The work of one step of the innermost loop, in vector operations.
  int64_t cost() const;
  /// Whether the body has chains of dependent ops that are too long for the
  /// processor to overlap those of successive steps.
  bool hasLongChains() const;
  /// About how many iterations of the innermost loop make a task.
  int64_t elementsPerTask() const;

  /// The iterations in one step; 0 if the body runs on scalars.
  int64_t lanes;

private:
  Variation classify(mlir::Operation *op) const;
  bool paysToVectorize() const;
  int64_t chooseLanes() const;
  /// The loads and operands whose lanes are read one by one.
  int64_t countScatteredReads() const;

  const LoopNest &nest;
  llvm::DenseMap<mlir::Value, Variation> variations;
  llvm::SmallVector<mlir::Operation *> varyingOps;
};

/// The work of the whole body on one vector, without its loads and stores.
int64_t arithmeticCost(mlir::linalg::GenericOp op);

/// Whether `op` traps on some values of its second operand.
bool isIntegerDivision(mlir::Operation *op);

} // namespace mlarr
