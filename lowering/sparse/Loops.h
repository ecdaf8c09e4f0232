// What the passes on kernels tell each other about loops, and how they write
// them.
#pragma once

#include "dialect/ir/Dialect.h"
#include "lowering/support/Emitter.h"

namespace mlarr::sparse {

/// On an outermost `scf.for` whose iterations may run at the same time. Its
/// value names what the loop runs along.
inline constexpr llvm::StringLiteral kIndependentAttr = "mlarr.independent";
inline constexpr llvm::StringLiteral kDenseLevel = "dense level",
                                     kSparseLevel = "sparse level",
                                     kColumns = "columns";

/// On a buffer of which each task needs its own, as it is before the loop.
inline constexpr llvm::StringLiteral kPrivateAttr = "mlarr.private";

/// Upstream puts this on the loops that it derives from a generic.
inline constexpr llvm::StringLiteral kDerivedAttr = "Emitted from";

/// A loop from 0 to `count` with `kIndependentAttr`.
inline void independentLoop(Emitter &e, Val count,
                            llvm::function_ref<void(Val)> body) {
  e.loop(0, count, 1, [&](Val position) {
    e.builder.getBlock()->getParentOp()->setAttr(
        kIndependentAttr, e.builder.getStringAttr(kDenseLevel));
    body(position);
  });
}

inline Val loadIndex(mlir::Value buffer, Val position) {
  Emitter &e = position.emitter();
  return e.load(buffer, {position}).toUnsigned(e.builder.getIndexType());
}

inline void storeIndex(Val index, mlir::Value buffer, Val position) {
  index.emitter().store(index.to(mlir::getElementTypeOrSelf(buffer)), buffer,
                        {position});
}

/// The arrays that the loop reads at its counter and right after it.
inline llvm::SetVector<mlir::Value> positionArrays(mlir::scf::ForOp loop) {
  llvm::DenseSet<mlir::Value> atCounter;
  llvm::SetVector<mlir::Value> arrays;
  for (auto load : loop.getOps<mlir::memref::LoadOp>()) {
    if (load.getIndices().size() != 1)
      continue;
    auto next = load.getIndices()[0].getDefiningOp<mlir::arith::AddIOp>();
    if (load.getIndices()[0] == loop.getInductionVar())
      atCounter.insert(load.getMemref());
    else if (next && next.getLhs() == loop.getInductionVar() &&
             atCounter.contains(load.getMemref()))
      arrays.insert(load.getMemref());
  }
  return arrays;
}

/// The read of a vector that gives `index`, if only casts lie between.
inline mlir::memref::LoadOp indexSource(mlir::Value index) {
  while (llvm::isa_and_present<mlir::arith::IndexCastOp, mlir::arith::ExtUIOp>(
      index.getDefiningOp()))
    index = index.getDefiningOp()->getOperand(0);
  auto load = index.getDefiningOp<mlir::memref::LoadOp>();
  return load && load.getIndices().size() == 1 ? load : nullptr;
}

inline void prefetch(Emitter &e, mlir::Value buffer, mlir::ValueRange indices) {
  e.create<mlir::memref::PrefetchOp>(buffer, indices, /*isWrite=*/false,
                                     /*localityHint=*/3, /*isDataCache=*/true);
}

/// Always of dynamic size.
inline mlir::Value newVector(Emitter &e, mlir::Type element, Val length) {
  auto type = mlir::MemRefType::get({mlir::ShapedType::kDynamic}, element);
  return e.create<mlir::memref::AllocOp>(type, length.value());
}

/// From each source to its target. The last vector overlaps the one before it.
inline void copyEntries(llvm::ArrayRef<mlir::Value> sources, Val from,
                        llvm::ArrayRef<mlir::Value> targets, Val to,
                        Val count) {
  Emitter &e = count.emitter();
  constexpr int64_t kLanes = 8;
  auto copy = [&](Val at, int64_t lanes) {
    for (auto [source, target] : llvm::zip_equal(sources, targets))
      e.store(lanes ? e.loadVector(source, {from + at}, lanes)
                    : e.load(source, {from + at}),
              target, {to + at});
  };
  e.when(
      count < kLanes,
      [&] { e.loop(0, count, 1, [&](Val at) { copy(at, 0); }); },
      [&] {
        e.loop(0, count, kLanes,
               [&](Val at) { copy(min(at, count - kLanes), kLanes); });
      });
}

inline void clear(mlir::Value buffer, Val length) {
  Emitter &e = length.emitter();
  Val zero = e.constant(mlir::getElementTypeOrSelf(buffer), 0);
  constexpr int64_t kLanes = 16;
  Val whole = roundDown(length, kLanes);
  e.loop(0, whole, kLanes,
         [&](Val at) { e.store(zero.broadcast(kLanes), buffer, {at}); });
  e.loop(whole, length, 1, [&](Val at) { e.store(zero, buffer, {at}); });
}

} // namespace mlarr::sparse
