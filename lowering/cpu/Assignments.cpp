#include "lowering/cpu/Assignments.h"

using namespace mlir;

namespace mlarr {

void emitAssignment(Emitter &e, Value source, Value destination) {
  unsigned rank = cast<MemRefType>(destination.getType()).getRank();
  bool isCopy = isa<MemRefType>(source.getType());
  SmallVector<Value> inputs(isCopy, source);
  e.create<linalg::GenericOp>(
      inputs, destination,
      SmallVector<AffineMap>(1 + isCopy,
                             e.builder.getMultiDimIdentityMap(rank)),
      SmallVector<utils::IteratorType>(rank, utils::IteratorType::parallel),
      [&](OpBuilder &builder, Location loc, ValueRange elements) {
        builder.create<linalg::YieldOp>(loc, isCopy ? elements[0] : source);
      });
}

void replaceFill(linalg::FillOp fill) {
  OpBuilder builder(fill);
  Emitter e(builder, fill.getLoc());
  Type element = getElementTypeOrSelf(fill.output());
  emitAssignment(e, e(fill.value()).to(element), fill.output());
  fill.erase();
}

void eraseUnusedBuffers(ModuleOp module) {
  module.walk([](memref::DeallocOp release) {
    auto alloc = release.getMemref().getDefiningOp<memref::AllocOp>();
    if (alloc && alloc->hasOneUse()) {
      release.erase();
      alloc.erase();
    }
  });
}

} // namespace mlarr
