#include "lowering/gpu/products/Staging.h"

#include "lowering/gpu/products/Instructions.h"
#include "lowering/gpu/threads/Chunks.h"

using namespace mlir;

namespace mlarr::device {

Val TileLayout::at(Val row, Val chunk) const {
  return row * rowBytes() + (chunk ^ ((row * twist) & 7)) * kVectorBytes;
}

Val TileLayout::moved(Val offset, int64_t rows, Operand chunks) const {
  Val bytes = offset.emitter().constant(offset.type(), chunks) * kVectorBytes;
  return (offset ^ bytes) + rows * rowBytes();
}

TileCopier::TileCopier(const Matrix &factor, TileLayout layout, Val thread,
                       int64_t threads, Val position, Val firstOuter)
    : e(thread.emitter()), factor(factor), layout(layout), thread(thread),
      threads(threads), origin(factor.origin(position)), firstOuter(firstOuter),
      address(globalAddressOf(e(factor.buffer))) {
  Type index = e.builder.getIndexType();
  int64_t perRow = layout.rowBytes() / kVectorBytes;
  int64_t lanes = kVectorBytes / layout.itemBytes;
  Val chunk = thread % perRow, firstRow = thread / perRow;
  Val column = (chunk * lanes).to(index);
  for (int64_t shift = 0; shift < layout.rows(); shift += threads / perRow) {
    Val row = firstRow.to(index) + shift;
    Val target = layout.moved(layout.at(firstRow + shift % 8, chunk),
                              shift - shift % 8, 0);
    chunks.push_back(factor.alongK
                         ? ChunkCopy{line(row, 1), column, target}
                         : ChunkCopy{line(column, lanes), row, target});
  }
}

Displacement TileCopier::line(Val outer, int64_t length) const {
  Displacement result =
      factor.outer.at(min(firstOuter + outer, factor.outer.size - length));
  result.offset = result.offset + origin;
  return result;
}

void TileCopier::startCopyOf(Val to, const Displacement &line, Val k,
                             int64_t bytes) const {
  Displacement step = factor.depth.at(k);
  auto inBytes = [&](Val offset) {
    return offset.to(address.type()) * layout.itemBytes;
  };
  // The first sum is the same for every tile.
  Val from = (address + inBytes(line.offset)) + inBytes(step.offset);
  startCopy(to, from, bytes,
            factor.locate(line, step).isStored & (k < factor.depth.size));
}

void TileCopier::copyChunks(Val firstK, Val stage) const {
  for (const ChunkCopy &chunk : chunks)
    startCopyOf(stage + chunk.target, chunk.line, firstK + chunk.k,
                kVectorBytes);
}

void TileCopier::copyElements(Val firstK, Val stage) const {
  Type index = e.builder.getIndexType();
  int64_t perRow = layout.rowBytes() / layout.itemBytes;
  Val column = thread % perRow, byte = column * layout.itemBytes;
  Val firstRow = (thread / perRow).to(index);
  e.loop(firstRow, layout.rows(), threads / perRow, [&](Val row) {
    Val to = stage + layout.at(row.to(stage.type()), byte / kVectorBytes) +
             byte % kVectorBytes;
    Displacement from = line(factor.alongK ? row : column.to(index), 1);
    Val k = firstK + (factor.alongK ? column.to(index) : row);
    // No asynchronous copy is as short as 2 bytes.
    if (layout.itemBytes > 2)
      return startCopyOf(to, from, k, layout.itemBytes);
    Val value = factor.load(factor.locate(from, factor.depth.at(k)),
                            k < factor.depth.size);
    storeShared(to, {value.bitcast(e.builder.getI16Type())});
  });
}

void TileCopier::copy(Val firstK, Val stage) const {
  e.when(
      factor.isAligned, [&] { copyChunks(firstK, stage); },
      [&] { copyElements(firstK, stage); });
}

} // namespace mlarr::device
