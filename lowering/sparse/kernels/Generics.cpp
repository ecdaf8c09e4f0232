// A generic has a loop for each level of its sparse operand, in their order,
// and at most one more. So one definition serves every storage.
#include "lowering/gpu/sparse/Kernels.h"
#include "lowering/linalg/NestBuilder.h"
#include "lowering/sparse/Encodings.h"
#include "lowering/sparse/kernels/KernelBuilder.h"

#include "mlir/Dialect/SparseTensor/IR/SparseTensor.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace mlarr::sparse {
namespace {

using Subscripts = SmallVector<AffineExpr, 4>;

class Generic {
public:
  /// `extra` is the place of a loop that runs along no level.
  Generic(Emitter &e, const StorageType &storage,
          std::optional<int64_t> extra = {})
      : e(e), storage(storage), extra(extra) {}

  AffineExpr loop(int64_t number) const {
    return e.builder.getAffineDimExpr(number);
  }
  AffineExpr level(int64_t number) const {
    return loop(number + (extra && number >= *extra));
  }
  Subscripts levels() const {
    return llvm::map_to_vector<4>(llvm::seq<int64_t>(storage.levels.size()),
                                  [&](int64_t each) { return level(each); });
  }
  AffineExpr axis(int64_t wanted) const {
    AffineExpr sum = e.builder.getAffineConstantExpr(0);
    for (auto [number, each] : llvm::enumerate(storage.levels))
      if (each.axis == wanted)
        sum = sum + level(number) * std::max<int64_t>(each.divisor, 1);
    return sum;
  }
  /// `subscripts`, then the extra loop if there is one.
  Subscripts withExtra(Subscripts subscripts) const {
    if (extra)
      subscripts.push_back(loop(*extra));
    return subscripts;
  }

  Generic &read(Value tensor, ArrayRef<AffineExpr> subscripts) {
    inputs.push_back(tensor);
    maps.push_back(mapOf(subscripts));
    return *this;
  }

  /// `body` gets the inputs' elements and then the output's.
  Value write(Value output, ArrayRef<AffineExpr> subscripts,
              function_ref<Value(const Vals &)> body) {
    maps.push_back(mapOf(subscripts));
    SmallVector<utils::IteratorType> iterators;
    for (unsigned number = 0; number < loopCount(); ++number)
      iterators.push_back(maps.back().isFunctionOfDim(number)
                              ? utils::IteratorType::parallel
                              : utils::IteratorType::reduction);
    auto op = e.create<linalg::GenericOp>(
        output.getType(), inputs, output, maps, iterators,
        [&](OpBuilder &, Location, ValueRange elements) {
          e.create<linalg::YieldOp>(body(e.wrap(elements)));
        });
    // Tells the sparsifier that the loops are in their final order.
    op->setAttr("sorted", e.builder.getBoolAttr(true));
    return op.getResult(0);
  }

private:
  unsigned loopCount() const { return storage.levels.size() + bool(extra); }
  AffineMap mapOf(ArrayRef<AffineExpr> subscripts) const {
    return AffineMap::get(loopCount(), 0, subscripts, e.builder.getContext());
  }

  Emitter &e;
  const StorageType &storage;
  std::optional<int64_t> extra;
  SmallVector<Value> inputs;
  SmallVector<AffineMap> maps;
};

/// Gives a region of a `sparse_tensor` op its block.
void fillRegion(Emitter &e, Region &region, TypeRange types,
                function_ref<Val(Vals)> body) {
  OpBuilder::InsertionGuard guard(e.builder);
  Block *block = e.builder.createBlock(
      &region, {}, types, SmallVector<Location>(types.size(), e.loc));
  e.create<sparse_tensor::YieldOp>(body(e.wrap(block->getArguments())).value());
}

/// A sum that starts from zero instead of from the output's element.
Value freshSum(Emitter &e, Val output, Value term) {
  Type type = output.type();
  auto sum = e.create<sparse_tensor::ReduceOp>(type, output, term,
                                               e.constant(type, 0));
  fillRegion(e, sum.getRegion(), {type, type},
             [](Vals x) { return x[0] + x[1]; });
  return sum;
}

/// The sparsifier takes only some ops on the elements of a sparse operand.
Value wherePresent(Emitter &e, Val element, Type type,
                   function_ref<Val(Val)> body) {
  auto op = e.create<sparse_tensor::UnaryOp>(type, element);
  fillRegion(e, op.getPresentRegion(), element.type(),
             [&](Vals x) { return body(x[0]); });
  return op;
}

Value zeroTensor(Emitter &e, ArrayRef<Val> sizes, Type element) {
  Value zero = e.constant(element, 0);
  return e.create<linalg::FillOp>(zero, emptyTensor(e, sizes, element))
      .getResult(0);
}

Value emptyMatrix(KernelBuilder &kernel, const StorageType &storage,
                  ArrayRef<Size> levelSizes, DType dtype) {
  Value empty =
      emptyTensor(kernel.e, kernel.sizes(levelSizes), kernel.typeOf(dtype));
  empty.setType(withStorage(empty.getType(), inLevelOrder(storage)));
  return empty;
}

} // namespace

Expr densify(const Stored &x) {
  if (device::isForGpu(x.builder()))
    return device::densify(x);
  KernelBuilder kernel(x.builder(), "densify");
  DType dtype = x.values.dtype();
  Generic generic(kernel.e, x.storage);
  Subscripts axes;
  for (int64_t axis = 0; axis < x.rank(); ++axis)
    axes.push_back(generic.axis(axis));
  generic.read(kernel.levels(x), generic.levels());
  Value dense = generic.write(
      emptyTensor(kernel.e, kernel.sizes(x.shape), kernel.typeOf(dtype)), axes,
      [](const Vals &x) { return x[0]; });
  return reshape(kernel.finish(dense, dtype)[0], x.shape);
}

Expr sumAlong(const Stored &x, Axes axes) {
  if (device::isForGpu(x.builder()))
    return device::sumAlong(x, axes);
  KernelBuilder kernel(x.builder(), "sum");
  Emitter &e = kernel.e;
  DType dtype = hasFloats(x.values) ? DType::Float64 : x.values.dtype();
  Type type = kernel.typeOf(dtype);
  Generic generic(e, x.storage);
  Subscripts kept;
  Sizes shape;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (llvm::is_contained(axes, axis))
      continue;
    kept.push_back(generic.axis(axis));
    shape.push_back(x.shape[axis]);
  }
  generic.read(kernel.levels(x), generic.levels());
  Value sums = generic.write(zeroTensor(e, kernel.sizes(shape), type), kept,
                             [&](Vals x) { return x[1] + x[0].to(type); });
  return reshape(kernel.finish(sums, dtype)[0], shape);
}

/// The loop along the dense columns goes around the loops that add terms, so
/// that the sums stay in registers. If the first level does not choose the
/// result's row, it goes around all loops, and is the one that threads share.
Expr multiplyByDense(const Stored &lhs, Expr rhs) {
  if (device::isForGpu(lhs.builder()))
    return device::multiplyByDense(lhs, rhs);
  KernelBuilder kernel(lhs.builder(), "matmul");
  Emitter &e = kernel.e;
  Type type = kernel.typeOf(rhs.dtype());
  Sizes shape{lhs.shape[0], rhs.size(1)};
  bool isVector = rhs.type().getDimSize(1) == 1;
  bool goesByRows = lhs.storage.levels[0].axis == 0;
  bool writesOnce = goesByRows && lhs.storage.isCompressedMatrix();

  Generic generic(e, lhs.storage,
                  isVector ? std::nullopt : std::optional<int64_t>(goesByRows));
  generic.read(kernel.levels(lhs), generic.levels())
      .read(kernel.tensor(isVector ? flattened(rhs) : rhs),
            generic.withExtra({generic.axis(1)}));
  Vals sizes = kernel.sizes(ArrayRef(shape).drop_back(isVector));
  Value result = generic.write(
      (writesOnce ? emptyTensor : zeroTensor)(e, sizes, type),
      generic.withExtra({generic.axis(0)}), [&](Vals x) -> Value {
        Val term = x[0] * x[1];
        return writesOnce ? freshSum(e, x[2], term) : (x[2] + term).value();
      });
  return reshape(kernel.finish(result, rhs.dtype())[0], shape);
}

Expr dotRowsAt(Expr lhs, Expr rhs, const Stored &pattern) {
  if (device::isForGpu(lhs.builder()))
    return device::dotRowsAt(lhs, rhs, pattern);
  KernelBuilder kernel(lhs.builder(), "sampled matmul");
  Emitter &e = kernel.e;
  Type type = kernel.typeOf(lhs.dtype());
  Sizes shape = pattern.valuesShape();
  Generic generic(e, pattern.storage, pattern.storage.levels.size());
  generic.read(kernel.tensor(lhs), generic.withExtra({generic.axis(0)}))
      .read(kernel.tensor(rhs), generic.withExtra({generic.axis(1)}));
  Value entries =
      kernel.levels(pattern, emptyTensor(e, kernel.sizes(shape), type));
  entries = generic.write(entries, generic.levels(), [&](Vals x) {
    return freshSum(
        e, x[2], wherePresent(e, x[2], type, [&](Val) { return x[0] * x[1]; }));
  });
  Value values = e.create<sparse_tensor::ToValuesOp>(entries);
  return reshape(kernel.finish(values, lhs.dtype())[0], shape);
}

/// With only dense inputs, the sparsifier inserts what is not zero.
Stored compressRows(Expr levels, const StorageType &storage, Sizes shape) {
  if (device::isForGpu(levels.builder()))
    return device::compressRows(levels, storage, shape);
  KernelBuilder kernel(levels.builder(), "compress");
  Expr wide = widened(levels);
  Generic generic(kernel.e, storage);
  generic.read(kernel.tensor(wide), generic.levels());
  Value matrix =
      generic.write(emptyMatrix(kernel, storage, levels.shape(), wide.dtype()),
                    generic.levels(), [](const Vals &x) { return x[0]; });
  Stored result = kernel.finish(matrix, storage, shape, wide.dtype());
  result.values = castTo(result.values, levels.dtype());
  return result;
}

Stored mergeMatrices(const Stored &a, const Stored &b, bool needsBoth,
                     DType dtype, const ElementFunction &function) {
  if (device::isForGpu(a.builder()))
    return device::mergeMatrices(a, b, needsBoth, dtype, function);
  KernelBuilder kernel(a.builder(), needsBoth ? "intersection" : "union");
  Emitter &e = kernel.e;
  Generic generic(e, a.storage);
  generic.read(kernel.levels(a), generic.levels())
      .read(kernel.levels(b), generic.levels());
  Value matrix = generic.write(
      emptyMatrix(kernel, a.storage, a.levelSizes(), dtype), generic.levels(),
      [&](Vals x) {
        Type type = x[0].type();
        auto op = e.create<sparse_tensor::BinaryOp>(x[2].type(), x[0], x[1]);
        fillRegion(e, op.getOverlapRegion(), {type, type}, function);
        if (!needsBoth) {
          fillRegion(e, op.getLeftRegion(), type, [&](Vals own) {
            return function({own[0], e.constant(type, 0)});
          });
          fillRegion(e, op.getRightRegion(), type, [&](Vals own) {
            return function({e.constant(type, 0), own[0]});
          });
        }
        return op;
      });
  return kernel.finish(matrix, a.storage, a.shape, dtype);
}

Stored multiplyMatrices(const Stored &lhs, const Stored &rhs,
                        const StorageType &storage) {
  if (device::isForGpu(lhs.builder()))
    return device::multiplyMatrices(lhs, rhs, storage);
  KernelBuilder kernel(lhs.builder(), "sparse matmul");
  DType dtype = lhs.values.dtype();
  Sizes shape{lhs.shape[0], rhs.shape[1]};
  Generic generic(kernel.e, lhs.storage, 2);
  generic.read(kernel.levels(lhs), generic.levels())
      .read(kernel.levels(rhs), generic.withExtra({generic.axis(1)}));
  Value matrix = generic.write(emptyMatrix(kernel, storage, shape, dtype),
                               generic.withExtra({generic.axis(0)}),
                               [](Vals x) { return x[2] + x[0] * x[1]; });
  return kernel.finish(matrix, storage, shape, dtype);
}

} // namespace mlarr::sparse
