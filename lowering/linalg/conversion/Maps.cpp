// Ops whose elements can be computed one by one, and which therefore fuse.

#include "lowering/linalg/conversion/Converter.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace mlir;

namespace mlarr::conversion {
namespace {

/// A concatenation in one nest reads every part for each element.
constexpr size_t kMaxSelectedParts = 4;

Vals positionsOf(NestBuilder &nest) {
  return llvm::map_to_vector(consecutiveLoops(nest.extents.size()),
                             [&](int loop) { return nest.position(loop); });
}

DenseElementsAttr asStored(DenseElementsAttr literal, Type stored) {
  if (!literal.getElementType().isInteger(1))
    return literal.bitcast(stored);
  ShapedType type = literal.getType().clone(stored);
  if (literal.isSplat())
    return DenseElementsAttr::get(type, int8_t(literal.getSplatValue<bool>()));
  auto bytes = llvm::to_vector_of<int8_t>(literal.getValues<bool>());
  return DenseElementsAttr::get(type, ArrayRef(bytes));
}

/// Needs parts that are not empty, so that clamping keeps the reads in bounds.
Val selectPart(NestBuilder &nest, ArrayRef<Tensor> parts, int axis) {
  Vals position = positionsOf(nest);
  Val along = position[axis], result;
  int64_t start = 0;
  for (const Tensor &part : parts) {
    int64_t size = *part.sizes[axis].constant();
    position[axis] = size == 1 ? nest.e.index(0) : along - start;
    if (&part != parts.begin())
      position[axis] = max(position[axis], 0);
    if (&part != &parts.back())
      position[axis] = min(position[axis], size - 1);
    Val element = nest.extract(part.value, position);
    result = start ? select(along >= start, element, result) : element;
    start += size;
  }
  return result;
}

/// Whether `op` stands between ops that fuse. Otherwise its input is in memory
/// or its result has to be, and writing just the window costs less.
bool isAmongNests(UpdateOp op, const Tensor &input) {
  auto producer = input.value.getDefiningOp<linalg::GenericOp>();
  return (input.splat || (producer && !producer.getNumReductionLoops())) &&
         llvm::none_of(op->getUsers(),
                       llvm::IsaPred<UpdateOp, ScatterOp, func::ReturnOp>);
}

/// Whether clamping a position to the window finds one of its values.
bool canClampTo(const Window &window, const Tensor &input) {
  for (auto [size, stride, whole] :
       llvm::zip_equal(window.sizes, window.strides, input.sizes))
    if ((stride != 1 && !isUnit(size)) ||
        !(size.constant() > 0 || areSameSize(size, whole)))
      return false;
  return true;
}

Val selectWindow(NestBuilder &nest, const Tensor &input, const Window &window,
                 const Tensor &values) {
  Val inside = nest.e.constant(nest.e.builder.getI1Type(), 1);
  Vals inWindow = positionsOf(nest);
  for (auto [at, offset, size, whole] :
       llvm::zip_equal(inWindow, window.offsets, window.sizes, input.sizes)) {
    if (areSameSize(size, whole))
      continue;
    Val shifted = at - offset;
    inside = lessUnsigned(shifted, size) & inside;
    at = clampIndex(shifted, size);
  }
  Vals position = llvm::map_to_vector(
      broadcastLoops(values.sizes, input.rank()), [&](int loop) {
        return loop == kNoLoop ? nest.e.index(0) : inWindow[loop];
      });
  Val value = nest.extract(values.value, position);
  return select(inside, value, readBroadcast(nest, input));
}

} // namespace

Tensor convertElementwise(Converter &c, Operation *op, ScalarRule rule) {
  SmallVector<Tensor> operands = c[ValueRange(op->getOperands())];
  DType dtype = dtypeOfTensor(op->getResult(0));
  return c.generate(dtype, broadcastShape(operands), [&](NestBuilder &nest) {
    Elements elements{{}, operands.back().dtype, dtype};
    for (const Tensor &operand : operands)
      elements.stored.push_back(readBroadcast(nest, operand));
    return rule(elements);
  });
}

Tensor convert(Converter &c, DenseElementsAttr literal, DType dtype) {
  Vals sizes = c.sizes(literal.getType().getShape(), {});
  literal = asStored(literal, c.typeOf(dtype));
  if (!literal.isSplat())
    return {c.e.create<arith::ConstantOp>(literal), dtype, sizes};
  return c.fill(dtype, sizes, literal.getSplatValue<TypedAttr>());
}

Tensor convert(Converter &c, IotaOp op) {
  DType dtype = dtypeOfTensor(op.getResult());
  Vals sizes = c.sizes(op.getStaticShape(), op.getShape());
  // Vectors of 32-bit integers convert to floats faster.
  bool isShort =
      sizes[op.getAxis()].constant().value_or(INT64_MAX) <= INT32_MAX;
  DType counter = isShort && isFloat(dtype) ? DType::Int32 : DType::Int64;
  return c.generate(dtype, sizes, [&](NestBuilder &nest) {
    return castElement(nest.position(op.getAxis()).to(c.typeOf(counter)),
                       counter, dtype);
  });
}

Tensor convert(Converter &c, FromSizeOp op) {
  return c.generate(DType::Int64, {}, [&](NestBuilder &) {
    return c.e(op.getSize()).to(c.typeOf(DType::Int64));
  });
}

Tensor convert(Converter &c, BroadcastToOp op) {
  return c.broadcast(c[op.getInput()],
                     c.sizes(op.getStaticShape(), op.getShape()));
}

Tensor convert(Converter &c, ReshapeOp op) {
  return c.reshape(c[op.getInput()],
                   c.sizes(op.getStaticShape(), op.getShape()));
}

Tensor convert(Converter &c, TransposeOp op) {
  return c.transpose(c[op.getInput()], op.getAxes());
}

Tensor convert(Converter &c, SliceOp op) {
  Tensor input = c[op.getInput()];
  Window window = c.windowOf(op);
  return c.generate(input.dtype, window.sizes, [&](NestBuilder &nest) {
    Vals position = positionsOf(nest);
    for (auto [at, offset, stride] :
         llvm::zip_equal(position, window.offsets, window.strides))
      at = at * stride + offset;
    return nest.extract(input.value, position);
  });
}

Tensor convert(Converter &c, UpdateOp op) {
  Tensor input = c[op.getInput()], values = c.beforeBroadcast(op.getValues());
  Window window = c.windowOf(op);
  if (!isAmongNests(op, input) || !canClampTo(window, input))
    return updateByCopying(c, input, window, values);
  return c.generate(input.dtype, input.sizes, [&](NestBuilder &nest) {
    return selectWindow(nest, input, window, values);
  });
}

Tensor convert(Converter &c, GatherOp op) {
  Tensor input = c[op.getInput()];
  SmallVector<Tensor> indices = c[ValueRange(op.getIndices())];
  int first = op.getAxis();
  Vals sizes(input.sizes.begin(), input.sizes.begin() + first);
  sizes.append(broadcastShape(indices));
  int end = sizes.size();
  sizes.append(input.sizes.begin() + first + indices.size(), input.sizes.end());

  return c.generate(input.dtype, sizes, [&](NestBuilder &nest) {
    Vals loops = positionsOf(nest);
    Vals position(loops.begin(), loops.begin() + first);
    for (const Tensor &index : indices)
      position.push_back(clampIndex(readBroadcast(nest, index, end),
                                    input.sizes[position.size()]));
    position.append(loops.begin() + end, loops.end());
    return nest.extract(input.value, position);
  });
}

Tensor convert(Converter &c, ConcatenateOp op) {
  SmallVector<Tensor> parts = c[ValueRange(op.getInputs())];
  int axis = op.getAxis();
  Tensor first = parts.front();
  llvm::erase_if(parts, [&](const Tensor &part) {
    return part.sizes[axis].constant() == 0;
  });
  if (parts.size() <= 1)
    return parts.empty() ? first : parts.front();

  Vals sizes = first.sizes;
  Val length = c.e.index(0);
  for (const Tensor &part : parts) {
    length = part.sizes[axis] + length;
    for (auto [known, size] : llvm::zip_equal(sizes, part.sizes))
      if (size.constant())
        known = size;
  }
  sizes[axis] = length;
  if (!length.constant() || parts.size() > kMaxSelectedParts)
    return concatenateByCopying(c, parts, axis, sizes);
  return c.generate(first.dtype, sizes, [&](NestBuilder &nest) {
    return selectPart(nest, parts, axis);
  });
}

} // namespace mlarr::conversion
