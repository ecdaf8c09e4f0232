#include "lowering/cpu/Buffers.h"
#include "lowering/cpu/Passes.h"

using namespace mlir;

namespace mlarr {

#define GEN_PASS_DEF_PLACERESULTS
#include "lowering/cpu/Passes.h.inc"

namespace {

/// Allocates the shape of `view` in place of `storage`, which becomes a view of
/// it. Returns null if that shape is not yet known there.
Value allocateAsView(Emitter &e, Value view, memref::AllocOp storage) {
  Vals sizes = sizesOf(e, view);
  for (Val &size : sizes) {
    size = e(recomputeBefore(size, storage));
    if (!size.value())
      return {};
  }
  OpBuilder::InsertionGuard guard(e.builder);
  e.builder.setInsertionPoint(storage);
  Value result = allocate(e, cast<MemRefType>(view.getType()), sizes);
  storage.replaceAllUsesWith(
      denseView(e, result, storage.getType(), sizesOf(e, storage)));
  storage.erase();
  return result;
}

void placeResults(func::FuncOp function) {
  Operation *terminator = function.front().getTerminator();
  OpBuilder builder(terminator);
  Emitter e(builder, terminator->getLoc());
  DenseSet<Value> taken;
  for (OpOperand &result : terminator->getOpOperands()) {
    Value value = result.get(), placed;
    if (!isa<MemRefType>(value.getType()))
      continue;
    auto storage = stripDenseViews(value).getDefiningOp<memref::AllocOp>();
    if (storage && !taken.contains(storage))
      placed = storage == value ? value : allocateAsView(e, value, storage);
    result.set(placed ? placed : allocateCopy(e, value));
    taken.insert(result.get());
  }
}

struct PlaceResultsPass : impl::PlaceResultsBase<PlaceResultsPass> {
  void runOnOperation() override {
    for (auto function : getOperation().getOps<func::FuncOp>())
      if (function.isPublic() && !function.isExternal())
        placeResults(function);
  }
};

} // namespace
} // namespace mlarr
