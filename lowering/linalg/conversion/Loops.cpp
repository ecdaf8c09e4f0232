#include "lowering/linalg/conversion/Loops.h"

#include "lowering/cpu/Tasks.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace mlarr::conversion {
namespace {

/// Strips are multiples of this wide, so that tasks share few cache lines.
constexpr int64_t kStripUnit = 128;
/// LLVM splits such vectors for a target with shorter ones.
constexpr int64_t kVectorBits = 256;

} // namespace

Value flatBuffer(Converter &c, const Tensor &tensor) {
  Value flat = reshapedView(c.e, tensor.value, tensor.count(c.e));
  auto type = cast<ShapedType>(flat.getType());
  return c.e.create<bufferization::ToMemrefOp>(
      MemRefType::get(type.getShape(), type.getElementType()), flat,
      /*readOnly=*/true);
}

Value newBuffer(Converter &c, DType dtype, ArrayRef<Val> sizes) {
  Val count = productOf(c.e, sizes);
  return c.e.create<memref::AllocOp>(getAsOpFoldResult(count.value()),
                                     c.typeOf(dtype));
}

Value copyOf(Converter &c, Tensor tensor) {
  // A fill may be shared. One of its own can be overwritten.
  if (tensor.splat)
    tensor = c.fill(tensor.dtype, tensor.sizes, tensor.splat);
  Value source = flatBuffer(c, tensor);
  Value copy = newBuffer(c, tensor.dtype, tensor.sizes);
  c.e.create<memref::CopyOp>(source, copy);
  return copy;
}

Tensor asTensor(Converter &c, Value buffer, DType dtype, ArrayRef<Val> sizes) {
  Value flat = c.e.create<bufferization::ToTensorOp>(buffer, /*restrict=*/true);
  return {reshapedView(c.e, flat, sizes), dtype, Vals(sizes)};
}

void forEachStrip(Emitter &e, Val rows, Val columns, Val depth,
                  function_ref<void(Strip)> body) {
  Val columnsPerTask = ceilDiv(kElementsPerTask, max(depth, 1));
  Val width = min(roundUp(columnsPerTask, kStripUnit), max(columns, 1));
  Val strips = ceilDiv(columns, width);
  Val rowsPerTask = ceilDiv(columnsPerTask, width);
  e.parallel(ceilDiv(rows, rowsPerTask) * strips, kTaskCost, [&](Val task) {
    // The floor of 1 is for an empty grid, whose tasks never run.
    Val divisor = max(strips, 1);
    Val first = task % divisor * width;
    Val remaining = min(columns - first, width);
    Val firstRow = task / divisor * rowsPerTask;
    e.loop(firstRow, min(firstRow + rowsPerTask, rows), 1,
           [&](Val row) { body({row, first, remaining}); });
  });
}

void forEachVector(Val count, Type element,
                   function_ref<void(Val, int64_t)> body) {
  Emitter &e = count.emitter();
  if (isUnit(count))
    return body(e.index(0), 0);
  int64_t lanes = kVectorBits / element.getIntOrFloatBitWidth();
  Val whole = roundDown(count, lanes);
  if (whole.constant() != 0)
    e.loop(0, whole, lanes, [&](Val position) { body(position, lanes); });
  if (!areSameSize(whole, count))
    e.loop(whole, count, 1, [&](Val position) { body(position, 0); });
}

Val loadLanes(Value buffer, Val offset, int64_t lanes) {
  Emitter &e = offset.emitter();
  return lanes ? e.loadVector(buffer, {offset}, lanes)
               : e.load(buffer, {offset});
}

} // namespace mlarr::conversion
