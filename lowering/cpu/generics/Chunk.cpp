#include "lowering/cpu/generics/Chunk.h"

#include "lowering/cpu/Buffers.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace mlarr {

Val shuffle(Val vector, int64_t lanes, function_ref<int64_t(int64_t)> source) {
  auto order = llvm::map_to_vector(llvm::seq(lanes), source);
  return vector.emitter().emit<vector::ShuffleOp>(vector, vector, order);
}

Chunk::Chunk(const Target &target, Val position, int64_t lanes,
             std::optional<Val> count)
    : position(position), lanes(lanes), e(position.emitter()), target(target),
      count(count) {}

Val Chunk::masked(Val value, Operand otherwise) const {
  return count ? select(e.firstLanes(*count, lanes), value, otherwise) : value;
}

/// Without them, LLVM would emit a branch for every lane.
bool Chunk::hasMaskedMoves(Type element) const {
  bool isWide = element.isIndex() || element.getIntOrFloatBitWidth() >= 32;
  return target.vectorBits >= (isWide ? 256 : 512);
}

Val Chunk::load(Value buffer, Val offset) const {
  if (!lanes)
    return e.load(buffer, {offset});
  if (!count)
    return e.loadVector(buffer, {offset}, lanes);
  if (std::optional<int64_t> known = count->constant())
    return shuffle(e.loadVector(buffer, {offset}, *known), lanes,
                   [&](int64_t lane) { return lane % *known; });
  Type element = getElementTypeOrSelf(buffer);
  if (hasMaskedMoves(element))
    return e.loadMasked(buffer, {offset}, e.firstLanes(*count, lanes));
  return loadLaneByLane(
      element, [&](Val lane) { return e.load(buffer, {offset + lane}); });
}

Val Chunk::loadStrided(Value buffer, Val offset, Val stride) const {
  if (!lanes || stride.constant() == 1)
    return load(buffer, offset);
  if (!count && stride.constant() == -1)
    return shuffle(load(buffer, offset - (lanes - 1)), lanes,
                   [&](int64_t lane) { return lanes - 1 - lane; });
  Type element = getElementTypeOrSelf(buffer);
  if (!size().constant())
    return gather(buffer, offset, e.iota(offset.type(), lanes) * stride);
  SmallVector<Value> elements;
  for (int64_t lane : llvm::seq(*size().constant()))
    elements.push_back(e.load(buffer, {offset + stride * lane}));
  elements.resize(lanes, elements.front());
  return e.emit<vector::FromElementsOp>(vectorOf(element, lanes), elements);
}

Val Chunk::gather(Value buffer, Val base, Val offsets) const {
  // Missing lanes repeat the first one, so the gather itself needs no mask.
  if (count)
    offsets = masked(offsets, offsets.lane(0));
  return e.gather(buffer, base, offsets);
}

Val Chunk::loadLaneByLane(Type type, function_ref<Val(Val)> element) const {
  Value stage = allocateOnStack(e, type, lanes);
  if (count)
    e.store(e.constant(vectorOf(type, lanes), 0), stage, {0});
  e.loop(0, size(), 1,
         [&](Val lane) { e.store(element(lane), stage, {lane}); });
  return e.loadVector(stage, {0}, lanes);
}

void Chunk::store(Val value, Value buffer, Val offset) const {
  if (!count)
    return e.store(value, buffer, {offset});
  if (std::optional<int64_t> known = count->constant())
    return e.store(shuffle(value, *known, [](int64_t lane) { return lane; }),
                   buffer, {offset});
  if (hasMaskedMoves(value.elementType()))
    return e.storeMasked(value, buffer, {offset}, e.firstLanes(*count, lanes));
  Value stage = allocateOnStack(e, value.elementType(), lanes);
  e.store(value, stage, {0});
  e.loop(0, *count, 1, [&](Val lane) {
    Val element = e.load(stage, {lane});
    e.store(element, buffer, {offset + lane});
  });
}

} // namespace mlarr
