#include "lowering/sparse/kernels/KernelBuilder.h"

#include "lowering/sparse/Encodings.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace mlarr::sparse {

StorageType inLevelOrder(StorageType storage) {
  for (auto [number, level] : llvm::enumerate(storage.levels))
    level = {int64_t(number), level.format, level.unique};
  return storage;
}

KernelBuilder::KernelBuilder(ImplicitLocOpBuilder &outer, StringRef purpose)
    : outer(outer), purpose(purpose), inner(outer.getLoc(), outer.getContext()),
      e(inner, outer.getLoc()) {
  inner.setInsertionPointToEnd(body.get());
}

Value KernelBuilder::pass(Value outside, Type inside) {
  inputs.push_back(outside);
  return body->addArgument(inside, e.loc);
}

Val KernelBuilder::size(Size size) {
  if (auto value = size.dyn_cast<Value>())
    return e(pass(value, value.getType()));
  return e.index(*getConstantIntValue(size));
}

Vals KernelBuilder::sizes(ArrayRef<Size> list) {
  return llvm::map_to_vector(list, [&](Size each) { return size(each); });
}

Value KernelBuilder::tensor(Expr x) {
  return pass(x, x.type().clone(typeOf(x.dtype())));
}

Value KernelBuilder::buffer(Expr x) {
  return pass(flattened(x),
              MemRefType::get({ShapedType::kDynamic}, typeOf(x.dtype())));
}

Value KernelBuilder::levels(const Stored &x, Value values) {
  SmallVector<Value> components;
  for (Expr array : x.indices)
    components.push_back(tensor(array));
  components.push_back(values ? values : tensor(x.values));
  Sizes shape = x.levelSizes();
  for (Size &each : shape)
    if (each.is<Value>())
      each = size(each).value();
  auto [statics, dynamics] = splitSizes(shape);
  StorageType storage = inLevelOrder(x.storage);
  Value result =
      emit<AssembleOp>(inner, components, dynamics, statics, storage.text());
  result.setType(withStorage(result.getType(), storage));
  return result;
}

Exprs KernelBuilder::create(ValueRange outputs, TypeRange types) {
  inner.create<KernelYieldOp>(outputs);
  auto kernel = outer.create<KernelOp>(types, inputs, purpose);
  kernel.getBody().push_back(body.release());
  return asExprs(outer, kernel.getResults());
}

Exprs KernelBuilder::finish(ValueRange outputs, ArrayRef<DType> dtypes) {
  SmallVector<Type> types;
  for (auto [output, dtype] : llvm::zip_equal(outputs, dtypes))
    types.push_back(
        RankedTensorType::get(cast<ShapedType>(output.getType()).getShape(),
                              elementTypeOf(dtype, outer.getContext())));
  return create(outputs, types);
}

Stored KernelBuilder::finish(Value output, const StorageType &storage,
                             Sizes shape, DType dtype) {
  SmallVector<Type> types;
  for (DType each : {storage.positions, storage.coordinates, dtype})
    types.push_back(RankedTensorType::get(
        {ShapedType::kDynamic}, elementTypeOf(each, outer.getContext())));
  Exprs parts = create(output, types);
  return {storage, shape, {parts[0], parts[1]}, parts[2]};
}

} // namespace mlarr::sparse
