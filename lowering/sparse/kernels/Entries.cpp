// Loops that move entries.
#include "lowering/gpu/sparse/Kernels.h"
#include "lowering/linalg/conversion/Loops.h"
#include "lowering/sparse/Loops.h"
#include "lowering/sparse/kernels/KernelBuilder.h"

using namespace mlir;

namespace mlarr::sparse {

Expr parentsOf(Expr positions, Size count) {
  if (device::isForGpu(positions.builder()))
    return device::parentsOf(positions, count);
  KernelBuilder kernel(positions.builder(), "parents");
  Emitter &e = kernel.e;
  Value ranges = kernel.buffer(positions);
  Value parents = newVector(e, e.builder.getI64Type(), kernel.size(count));
  independentLoop(e, e.dim(ranges, 0) - 1, [&](Val parent) {
    Val begin = loadIndex(ranges, parent);
    e.loop(begin, loadIndex(ranges, parent + 1), 1,
           [&](Val child) { storeIndex(parent, parents, child); });
  });
  return reshape(kernel.finish(parents, DType::Int64)[0], count);
}

Expr combineBlocks(ArrayRef<Expr> values, ArrayRef<Expr> slots, DType dtype,
                   const ElementFunction &function) {
  if (device::isForGpu(slots[0].builder()))
    return device::combineBlocks(values, slots, dtype, function);
  ImplicitLocOpBuilder &builder = slots[0].builder();
  Sizes shape = values[0].shape();
  shape[0] = slots[0].size(0);
  KernelBuilder kernel(builder, "blocks");
  Emitter &e = kernel.e;
  SmallVector<Value> sources, places;
  for (auto [source, place] : llvm::zip_equal(values, slots)) {
    sources.push_back(kernel.buffer(source));
    places.push_back(kernel.buffer(place));
  }
  Val count = kernel.size(shape[0]);
  Val width = kernel.size(productOf(builder, ArrayRef(shape).drop_front()));
  Type element = getElementTypeOrSelf(sources[0]);
  Value result = newVector(e, kernel.typeOf(dtype), count * width);

  independentLoop(e, count, [&](Val block) {
    Vals starts;
    for (Value place : places)
      starts.push_back(loadIndex(place, block) * width);
    conversion::forEachVector(width, element, [&](Val at, int64_t lanes) {
      Vals operands;
      for (size_t k = 0; k < sources.size(); ++k)
        operands.push_back(e.choose(
            starts[k] >= 0,
            [&] {
              return Vals{
                  conversion::loadLanes(sources[k], starts[k] + at, lanes)};
            },
            [&] { return Vals{e.constant(vectorOf(element, lanes), 0)}; })[0]);
      e.store(function(operands), result, {block * width + at});
    });
  });
  return reshape(kernel.finish(result, dtype)[0], shape);
}

Expr takeOrZero(Expr values, Expr slots) {
  return combineBlocks(values, slots, values.dtype(),
                       [](ArrayRef<Val> x) { return x[0]; });
}

Exprs copyRanges(ArrayRef<Expr> vectors, Expr begins, Expr positions,
                 Size total) {
  if (device::isForGpu(begins.builder()))
    return device::copyRanges(vectors, begins, positions, total);
  KernelBuilder kernel(begins.builder(), "ranges");
  Emitter &e = kernel.e;
  Value from = kernel.buffer(begins), to = kernel.buffer(positions);
  Val length = kernel.size(total);
  SmallVector<Value> sources, copies;
  SmallVector<DType> dtypes;
  for (Expr vector : vectors) {
    sources.push_back(kernel.buffer(vector));
    copies.push_back(newVector(e, kernel.typeOf(vector.dtype()), length));
    dtypes.push_back(vector.dtype());
  }
  independentLoop(e, e.dim(from, 0), [&](Val range) {
    Val source = loadIndex(from, range), target = loadIndex(to, range);
    copyEntries(sources, source, copies, target,
                loadIndex(to, range + 1) - target);
  });
  return kernel.finish(copies, dtypes);
}

} // namespace mlarr::sparse
