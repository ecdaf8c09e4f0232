#include "lowering/gpu/threads/Chunks.h"

#include "lowering/cpu/Buffers.h"
#include "lowering/gpu/threads/Launch.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace mlarr::device {
namespace {

bool isContiguous(const Run &run) { return run.step.constant() == 1; }

Val offsetIn(const Run &run, Val position) {
  return position * run.step + run.offset;
}

Val asVector(ArrayRef<Val> lanes) {
  Emitter &e = lanes[0].emitter();
  Val vector = lanes[0].broadcast(lanes.size());
  for (size_t lane = 1; lane < lanes.size(); ++lane)
    vector = e(e.create<vector::InsertOp>(lanes[lane], vector, int64_t(lane)));
  return vector;
}

} // namespace

Chunk Chunk::single(Val position) {
  Emitter &e = position.emitter();
  Type flag = e.builder.getI1Type();
  return {{position}, {e.constant(flag, 1)}, e.constant(flag, 0)};
}

SmallVector<Vals> Chunk::load(ArrayRef<Run> runs) const {
  Emitter &e = isVector.emitter();
  size_t lanes = positions.size();
  auto loadLanes = [&](const Run &run) {
    if (run.step.constant() == 0)
      return Vals(lanes, e.load(run.buffer, {run.offset}));
    return llvm::map_to_vector(positions, [&](Val position) {
      return e.load(run.buffer, {offsetIn(run, position)});
    });
  };
  // One branch holds all the vectors, so that their latencies overlap.
  auto loadContiguous = [&](bool asVectors) {
    Vals all;
    for (const Run &run : llvm::make_filter_range(runs, isContiguous)) {
      if (!asVectors) {
        all.append(loadLanes(run));
        continue;
      }
      Val vector = loadAligned(run.buffer, offsetIn(run, positions[0]), lanes);
      for (size_t lane = 0; lane < lanes; ++lane)
        all.push_back(vector.lane(lane));
    }
    return all;
  };
  Vals contiguous;
  if (llvm::any_of(runs, isContiguous))
    contiguous = e.choose(
        isVector, [&] { return loadContiguous(true); },
        [&] { return loadContiguous(false); });

  SmallVector<Vals> elements;
  ArrayRef<Val> rest = contiguous;
  for (const Run &run : runs) {
    elements.push_back(isContiguous(run) ? Vals(rest.take_front(lanes))
                                         : loadLanes(run));
    rest = rest.drop_front(isContiguous(run) ? lanes : 0);
  }
  return elements;
}

void Chunk::store(ArrayRef<Vals> values, ArrayRef<Run> runs) const {
  Emitter &e = isVector.emitter();
  auto storeVectors = [&] {
    for (auto [lanes, run] : llvm::zip_equal(values, runs))
      storeAligned(asVector(lanes), run.buffer, offsetIn(run, positions[0]));
  };
  auto storeLanes = [&] {
    for (size_t lane = 0; lane < positions.size(); ++lane)
      e.when(isInRow[lane], [&] {
        for (auto [lanes, run] : llvm::zip_equal(values, runs))
          e.store(lanes[lane], run.buffer, {offsetIn(run, positions[lane])});
      });
  };
  if (llvm::all_of(runs, isContiguous))
    e.when(isVector, storeVectors, storeLanes);
  else
    storeLanes();
}

void Alignment::require(Value buffer, ArrayRef<Val> steps) {
  if (lanes == 1)
    return;
  Emitter &e = bits.emitter();
  Val address = e.emit<memref::ExtractAlignedPointerAsIndexOp>(buffer);
  bits = bits | (address >>
                 llvm::Log2_64(itemSizeOf(cast<MemRefType>(buffer.getType()))));
  for (Val step : steps)
    bits = bits | step;
}

Chunks::Chunks(Val length, const Alignment &alignment)
    : lanes(alignment.lanes), count(ceilDiv(length, lanes)), length(length),
      isAligned(alignment.holds()), chunkStep(select(isAligned, lanes, 1)),
      laneStep(select(isAligned, 1, count)) {}

Chunk Chunks::operator[](Val number) const {
  if (lanes == 1)
    return Chunk::single(number);
  Val first = number * chunkStep;
  Chunk chunk = Chunk::single(first);
  bool isAlwaysFull = length.constant() && *length.constant() % lanes == 0;
  for (int64_t lane = 1; lane < lanes; ++lane) {
    Val position = laneStep * lane + first;
    Val isInRow = isAlwaysFull ? chunk.isInRow[0] : position < length;
    chunk.positions.push_back(select(isInRow, position, first));
    chunk.isInRow.push_back(isInRow);
  }
  chunk.isVector = isAligned & chunk.isInRow.back();
  return chunk;
}

} // namespace mlarr::device
