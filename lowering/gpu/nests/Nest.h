// A generic, as one thread computes it.
#pragma once

#include "lowering/cpu/generics/Accumulator.h"
#include "lowering/cpu/generics/LoopNest.h"
#include "lowering/gpu/threads/Chunks.h"

namespace mlarr::device {

/// Threads take chunks of the innermost loop. A *point* has a position for
/// each of the other loops.
struct Nest : LoopNest {
  Nest(Emitter &e, mlir::linalg::GenericOp op);

  /// As many as fill a vector of the widest operand, unless the body is too
  /// long to repeat that often.
  int64_t lanes() const;
  /// Of all operands but those that `isSkipped`.
  void requireAlignment(
      Alignment &alignment,
      llvm::function_ref<bool(unsigned)> isSkipped = nullptr) const;

  Run run(unsigned operand, llvm::ArrayRef<Val> point) const;
  /// Of each result.
  llvm::SmallVector<Run> resultRuns(llvm::ArrayRef<Val> point) const;

  /// Gives the lanes of an operand, or nothing if they are to be loaded.
  using Supplier = llvm::function_ref<Vals(unsigned operand)>;
  /// The lanes of each of the body's `wanted` values.
  llvm::SmallVector<Vals> evaluate(mlir::ValueRange wanted,
                                   llvm::ArrayRef<Val> point,
                                   const Chunk &chunk,
                                   Supplier supplier = nullptr) const;
  mlir::ValueRange yielded() const {
    return op.getBody()->getTerminator()->getOperands();
  }
};

/// The fills that a reduction starts from, one for each result; or none.
llvm::SmallVector<mlir::linalg::FillOp> fillsOf(mlir::linalg::GenericOp op);

/// The running states of a reduction, one for each lane of a chunk.
class LaneStates {
public:
  LaneStates(Emitter &e, mlir::linalg::GenericOp op, int64_t lanes);

  /// Whether the reduction may combine its elements in any order.
  explicit operator bool() const { return bool(accumulator); }
  /// Only the CPU's pipeline merges sums, so there is one.
  mlir::Value element() const { return accumulator->elements.front(); }

  /// One lane's state.
  Vals identity() const;
  Vals initial() const;
  /// `positions` count along the reduced axis, and grow in each lane.
  Vals add(Vals states, Vals elements, Vals positions, Vals isTaken) const;
  /// Lane by lane, for any number of lanes.
  Vals merge(Vals a, Vals b) const;
  Vals mergeLanes(Vals states) const;
  Vals lane(llvm::ArrayRef<Val> states, int64_t number) const;
  Vals finish(Vals state) const { return accumulator->finish(state); }

private:
  Emitter &e;
  std::unique_ptr<Accumulator> accumulator;
  int64_t lanes;
  size_t width = 0;
};

// Each of these emits the launches that compute a nest.
void launchElementwise(const Nest &nest);
mlir::LogicalResult launchReduction(const Nest &nest);

/// Replaces the generics that end in `root` and read only the same rows of each
/// other's results with one launch. Returns the generics that it took.
llvm::SmallVector<mlir::Operation *> launchRows(mlir::linalg::GenericOp root);

} // namespace mlarr::device
