#include "lowering/linalg/conversion/Converter.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace mlarr::conversion {

SmallVector<Tensor> Converter::operator[](ValueRange originals) const {
  return llvm::map_to_vector(originals, [&](Value v) { return tensors.at(v); });
}

Tensor Converter::beforeBroadcast(Value original) {
  while (auto op = original.getDefiningOp<BroadcastToOp>())
    original = op.getInput();
  Tensor tensor = tensors.at(original);
  return tensor.splat ? fill(tensor.dtype, {}, tensor.splat) : tensor;
}

void Converter::define(Value original, Tensor tensor) {
  auto type = llvm::cast<ShapedType>(original.getType());
  for (auto [size, declared] : llvm::zip_equal(tensor.sizes, type.getShape()))
    if (!ShapedType::isDynamic(declared) && !size.constant())
      size = e.index(declared);
  tensors.try_emplace(original, std::move(tensor));
}

Vals Converter::sizes(ArrayRef<int64_t> known, ValueRange dynamic) {
  auto next = dynamic.begin();
  return llvm::map_to_vector(known, [&](int64_t size) {
    return ShapedType::isDynamic(size) ? e(*next++) : e.index(size);
  });
}

Tensor Converter::generate(DType dtype, ArrayRef<Val> sizes,
                           function_ref<Val(NestBuilder &)> body) {
  NestBuilder nest(e, sizes);
  return {nest.finish(body(nest)).getResult(0), dtype, Vals(sizes)};
}

Tensor Converter::fill(DType dtype, ArrayRef<Val> sizes, TypedAttr element) {
  Tensor result = generate(dtype, sizes, [&](NestBuilder &) {
    return e(e.create<arith::ConstantOp>(element));
  });
  result.splat = element;
  return result;
}

Tensor Converter::cast(const Tensor &input, DType dtype) {
  if (input.dtype == dtype)
    return input;
  return generate(dtype, input.sizes, [&](NestBuilder &nest) {
    return castElement(readBroadcast(nest, input), input.dtype, dtype);
  });
}

Tensor Converter::reshape(const Tensor &input, ArrayRef<Val> sizes) {
  if (llvm::equal(input.sizes, sizes, areSameSize))
    return input;
  return {reshapedView(e, input.value, sizes), input.dtype, Vals(sizes),
          input.splat};
}

Tensor Converter::transpose(const Tensor &input, ArrayRef<int64_t> axes) {
  Vals sizes;
  LoopList loops(axes.size());
  SmallVector<int64_t> longAxes;
  for (auto [loop, axis] : llvm::enumerate(axes)) {
    sizes.push_back(input.sizes[axis]);
    loops[axis] = loop;
    if (!isUnit(input.sizes[axis]))
      longAxes.push_back(axis);
  }
  if (llvm::is_sorted(longAxes))
    return reshape(input, sizes);
  return generate(input.dtype, sizes, [&](NestBuilder &nest) {
    return nest.read(input.value, loops);
  });
}

Tensor Converter::broadcast(const Tensor &input, ArrayRef<Val> sizes) {
  Vals padded(sizes.size() - input.rank(), e.index(1));
  padded.append(input.sizes);
  if (llvm::equal(padded, sizes,
                  [](Val from, Val to) { return !isUnit(from) || isUnit(to); }))
    return reshape(input, padded);
  Tensor result = generate(input.dtype, sizes, [&](NestBuilder &nest) {
    return readBroadcast(nest, input);
  });
  result.splat = input.splat;
  return result;
}

DType dtypeOfTensor(Value original) {
  return *dtypeOf(getElementTypeOrSelf(original));
}

Val scalarOf(Converter &c, Value original) {
  return c.e.emit<tensor::ExtractOp>(c[original].value, ValueRange());
}

LoopList broadcastLoops(ArrayRef<Val> sizes, int end) {
  LoopList loops = consecutiveLoops(sizes.size(), end - sizes.size());
  for (auto [loop, size] : llvm::zip_equal(loops, sizes))
    if (isUnit(size))
      loop = kNoLoop;
  return loops;
}

void broadcastInto(Vals &shape, ArrayRef<Val> sizes) {
  if (sizes.size() > shape.size())
    shape.insert(shape.begin(), sizes.begin(), sizes.end() - shape.size());
  for (auto [known, size] :
       llvm::zip(llvm::reverse(shape), llvm::reverse(sizes)))
    if (isUnit(known) || (size.constant() && !isUnit(size)))
      known = size;
}

Vals broadcastShape(ArrayRef<Tensor> tensors) {
  Vals shape;
  for (const Tensor &tensor : tensors)
    broadcastInto(shape, tensor.sizes);
  return shape;
}

Val readBroadcast(NestBuilder &nest, const Tensor &tensor,
                  std::optional<int> end) {
  if (tensor.splat)
    return nest.e(nest.e.create<arith::ConstantOp>(tensor.splat));
  return nest.read(
      tensor.value,
      broadcastLoops(tensor.sizes, end.value_or(nest.extents.size())));
}

Val clampIndex(Val index, Val size) {
  return max(min(index.to(size.type()), size - 1), 0);
}

} // namespace mlarr::conversion
