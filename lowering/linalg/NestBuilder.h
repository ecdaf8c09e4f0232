// Builds generics and views of tensors, for both conversion and fusion.
#pragma once

#include "lowering/support/Emitter.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlarr {

inline constexpr llvm::StringLiteral kContractionAttr = "mlarr.contraction";

/// For each axis of a tensor, the loop that runs along it, or `kNoLoop` for an
/// axis that is read at 0.
using LoopList = llvm::SmallVector<int, 4>;
inline constexpr int kNoLoop = -1;

/// The loops from `first` on.
LoopList consecutiveLoops(int count, int first = 0);

inline bool isUnit(Val size) { return size.constant() == 1; }
/// Whether two sizes are known to be equal.
bool areSameSize(Val a, Val b);

/// Static wherever a size is a constant.
mlir::RankedTensorType tensorTypeOf(llvm::ArrayRef<Val> sizes,
                                    mlir::Type element);
mlir::Value emptyTensor(Emitter &e, llvm::ArrayRef<Val> sizes,
                        mlir::Type element);
/// The elements of `tensor` under another shape, without a copy.
mlir::Value reshapedView(Emitter &e, mlir::Value tensor,
                         llvm::ArrayRef<Val> sizes);

/// The function's body and the bodies of its loops and branches, inner ones
/// first. Each is planned by itself, and sees outer tensors as stored.
llvm::SmallVector<mlir::Block *> tensorBlocks(mlir::Operation *function);
/// Erases the unused pure ops of `block`.
void eraseDeadOps(mlir::Block &block);

/// Collects the operands of a generic while its body is written. From its
/// construction until it is finished, the emitter writes into that body.
class NestBuilder {
public:
  NestBuilder(Emitter &e, llvm::ArrayRef<Val> extents);

  /// The counter of a loop.
  Val position(int loop);
  /// Each axis must be exactly as long as its loop.
  Val read(mlir::Value tensor, llvm::ArrayRef<int> loops);
  /// Reads at any position in bounds.
  Val extract(mlir::Value tensor, llvm::ArrayRef<Val> position);
  /// The running value of a reduction into `initial`, a tensor with the
  /// parallel loops as its axes.
  Val accumulator(mlir::Value initial);

  /// Runs `emit` with the emitter in front of the nest.
  template <typename Emit>
  auto outside(Emit emit) {
    mlir::OpBuilder::InsertionGuard guard(e.builder);
    e.builder.restoreInsertionPoint(place);
    return emit();
  }

  /// Ends a nest of parallel loops that stores each of `elements`.
  mlir::linalg::GenericOp finish(llvm::ArrayRef<Val> elements);
  /// Ends a reduction, given the next value of each accumulator.
  mlir::linalg::GenericOp
  finish(llvm::ArrayRef<Val> next,
         llvm::ArrayRef<mlir::utils::IteratorType> iterators);

  Emitter &e;
  const Vals extents;

private:
  mlir::AffineMap mapOf(llvm::ArrayRef<int> loops) const;
  void dropUnusedInputs();
  void boundLoops(mlir::AffineMap resultMap);

  mlir::OpBuilder::InsertPoint place;
  std::unique_ptr<mlir::Block> body;
  Vals positions;
  llvm::SmallVector<mlir::Value> inputs, outputs;
  llvm::SmallVector<mlir::AffineMap> inputMaps;
};

} // namespace mlarr
