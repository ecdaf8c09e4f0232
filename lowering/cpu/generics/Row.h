// Emits the body of a generic along one run of its innermost loop.
#pragma once

#include "lowering/cpu/generics/Chunk.h"
#include "lowering/cpu/generics/LaneAnalysis.h"

namespace mlarr {

class Row {
public:
  /// Emits what is uniform in the row at these positions of the outer loops.
  /// That includes loads, so the row must not be empty.
  Row(const LoopNest &nest, const LaneAnalysis &analysis,
      llvm::ArrayRef<Val> outer);

  /// Emits what is needed for these values of the body.
  Vals evaluate(mlir::ValueRange values, const Chunk &chunk);
  /// Emits the whole body and stores its results.
  void compute(const Chunk &chunk);
  /// Asks for what the chunk will read of the rows that indices choose.
  void prefetchLookUps(const Chunk &chunk);

private:
  using Cache = llvm::DenseMap<mlir::Value, Val>;

  /// The scalar at one position of the innermost loop.
  Val scalar(mlir::Value value, Val position, Cache &cache);
  /// Needs the inputs of `value` in the cache, as does `emitVector`.
  void emitScalar(mlir::Value value, Val position, Cache &cache);
  Val positionAlong(unsigned axis, Val position) const;
  Val operandOffset(unsigned operand, Val position) const;
  Val loadOffset(mlir::memref::LoadOp load, Val position, Cache &cache);
  Val loadOffset(mlir::memref::LoadOp load, Val position);

  Val vector(mlir::Value value, const Chunk &chunk, Cache &cache);
  void emitVector(mlir::Value value, const Chunk &chunk, Cache &cache);
  void cloneVectorOp(mlir::Operation *op, const Chunk &chunk, Cache &cache);
  void cloneInLanes(mlir::Operation *op, const Chunk &chunk, Cache &cache);
  void prefetchIfMasked(mlir::Value element, mlir::Value buffer, Val offset,
                        const Chunk &chunk) const;
  Val vectorLoad(mlir::memref::LoadOp load, const Chunk &chunk, Cache &cache);
  Val linearLoad(mlir::memref::LoadOp load, const Chunk &chunk);
  Val clampedLoad(mlir::memref::LoadOp load, const Chunk &chunk);
  Val gatherLoad(mlir::memref::LoadOp load, const Chunk &chunk, Cache &cache);

  Emitter &e;
  const LoopNest &nest;
  const LaneAnalysis &analysis;
  Vals outer;
  /// Where the row starts in each operand.
  Vals starts;
  Cache uniforms;
};

} // namespace mlarr
