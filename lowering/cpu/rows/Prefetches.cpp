// Left alone, a tile would wait for its inputs, then compute while memory
// idles, and then wait to write.

#include "lowering/cpu/Buffers.h"
#include "lowering/cpu/generics/LaneAnalysis.h"
#include "lowering/cpu/rows/RowGroup.h"
#include "lowering/linalg/NestBuilder.h"

using namespace mlir;

namespace mlarr {
namespace {

/// The costliest of `ops` that has a loop for each axis of `part`, or null.
linalg::GenericOp hostFor(Emitter &e, memref::SubViewOp part,
                          ArrayRef<linalg::GenericOp> ops) {
  linalg::GenericOp host;
  Vals sizes = sizesOf(e, part);
  for (linalg::GenericOp op : ops)
    if (llvm::equal(loopExtents(e, op), sizes, areSameSize) &&
        (!host || arithmeticCost(op) > arithmeticCost(host)))
      host = op;
  return host;
}

/// `rowsAhead` says whether to ask for the rows that follow `part`.
void addPrefetch(Emitter &e, linalg::GenericOp host, memref::SubViewOp part,
                 bool rowsAhead) {
  OpBuilder::InsertionGuard guard(e.builder);
  e.builder.setInsertionPoint(host);
  SmallVector<OpFoldResult> offsets = part.getMixedOffsets();
  if (rowsAhead) {
    // The rows of a tile follow each other along the last axis that is cut.
    auto cut = llvm::find_if(llvm::reverse(offsets), llvm::IsaPred<Value>);
    *cut = (e(cut->get<Value>()) + sizesOf(e, part)[offsets.rend() - cut - 1])
               .value();
  }
  Value wanted = e.create<memref::SubViewOp>(
      part.getSource(), offsets, part.getMixedSizes(), part.getMixedStrides());

  unsigned number = host.getNumDpsInputs();
  SmallVector<AffineMap> maps = host.getIndexingMapsArray();
  maps.insert(maps.begin() + number,
              e.builder.getMultiDimIdentityMap(host.getNumLoops()));
  host.setIndexingMapsAttr(e.builder.getAffineMapArrayAttr(maps));
  host.getInputsMutable().append(wanted);
  host.getBody()->insertArgument(number, getElementTypeOrSelf(wanted), e.loc);
  auto count = host->getAttrOfType<IntegerAttr>(kPrefetchedAttr);
  host->setAttr(kPrefetchedAttr,
                e.builder.getIndexAttr(count ? count.getInt() + 1 : 1));
}

} // namespace

void addPrefetches(Emitter &e, ArrayRef<linalg::GenericOp> tile) {
  struct Request {
    linalg::GenericOp host;
    memref::SubViewOp part;
    bool isInput;
  };
  SmallVector<Request> requests;
  SmallVector<linalg::GenericOp> ops(tile);
  DenseSet<Value> seen;
  for (auto [number, op] : llvm::enumerate(ops))
    for (OpOperand &operand : op->getOpOperands()) {
      auto part = operand.get().getDefiningOp<memref::SubViewOp>();
      if (!part || part.getOffsets().empty() ||
          !seen.insert(stripDenseViews(part.getSource())).second ||
          !op.getMatchingIndexingMap(&operand).isIdentity() ||
          part.getType().getShape().back() == 1 || op.getNumLoops() < 2)
        continue;
      bool isInput = op.isDpsInput(&operand);
      if (auto host = hostFor(e, part,
                              isInput ? tile.drop_front(number + 1)
                                      : tile.take_front(number)))
        requests.push_back({host, part, isInput});
    }
  auto isKnown = [](const Request &request) {
    return llvm::all_of(request.part->getOpOperands(), [&](OpOperand &use) {
      Value known = recomputeBefore(use.get(), request.host);
      if (known)
        use.set(known);
      return bool(known);
    });
  };
  for (const Request &request : requests)
    if (isKnown(request))
      addPrefetch(e, request.host, request.part, request.isInput);
}

} // namespace mlarr
