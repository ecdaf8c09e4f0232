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

/// Always of dynamic size.
inline mlir::Value newVector(Emitter &e, mlir::Type element, Val length) {
  auto type = mlir::MemRefType::get({mlir::ShapedType::kDynamic}, element);
  return e.create<mlir::memref::AllocOp>(type, length.value());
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
