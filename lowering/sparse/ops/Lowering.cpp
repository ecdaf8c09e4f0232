#include "lowering/sparse/ops/Lowering.h"

#include "dialect/rules/Error.h"
#include "lowering/sparse/Encodings.h"

using namespace mlir;

namespace mlarr::sparse {
namespace {

template <typename Op>
Sizes declaredShape(Op op) {
  return mixedSizes(op.getStaticShape(), op.getShape(), op.getContext());
}

Expr componentOf(const Stored &x, size_t part) {
  return part < x.indices.size() ? x.indices[part] : x.values;
}

Stored reshaped(Stored x, const StorageType &storage, Sizes shape) {
  x.shape = shape;
  x.storage = storage;
  x.values = reshape(x.values, x.valuesShape());
  return x;
}

} // namespace

Lowering::Lowering(ImplicitLocOpBuilder &builder, func::FuncOp function)
    : builder(builder) {
  findSampledOps(function);
}

Stored Lowering::operator[](Value original) const {
  return isEncoded(original.getType()) ? components.at(original)
                                       : Stored::dense({builder, original});
}

void Lowering::define(Value original, Stored x) {
  // A size is static exactly where the type says so, which decides broadcasts.
  for (auto [size, declared] : llvm::zip_equal(
           x.shape, cast<ShapedType>(original.getType()).getShape()))
    size = ShapedType::isDynamic(declared) ? Size(asValue(builder, size))
                                           : builder.getIndexAttr(declared);
  components[original] = std::move(x);
}

void Lowering::lower(Operation *op) {
  Value result = op->getResult(0);
  if (auto query = dyn_cast<tensor::DimOp>(op)) {
    Sizes shape = (*this)[query.getSource()].shape;
    uint64_t axis = query.getConstantIndex().value_or(-1);
    if (axis >= shape.size())
      throw Error(ErrorKind::Value, "a size needs a constant axis in range");
    return result.replaceAllUsesWith(asValue(builder, shape[axis]));
  }
  StorageType storage = storageOf(result.getType());
  Stored x = convert(resultOf(op, storage), storage);
  if (storage.isSparse())
    return define(result, x);
  Value dense = withType(x.values, result.getType());
  if (isa<ConvertOp>(op) && isEncoded(op->getOperand(0).getType()))
    define(dense, (*this)[op->getOperand(0)]);
  result.replaceAllUsesWith(dense);
}

Stored Lowering::gathered(GatherOp op, const StorageType &storage) {
  Stored x = (*this)[op.getInput()];
  Exprs indices = asExprs(builder, op.getIndices());
  for (auto [offset, index] : llvm::enumerate(indices))
    index = clipped(index, x.shape[op.getAxis() + offset]);
  if (x.storage.storesRows() && indices.size() == 1)
    return Stored::dense(rowsAt(x, indices[0]));
  if (std::ssize(indices) == x.rank())
    return Stored::dense(elementsAt(x, indices));
  Stored lines = linesAt(x, flattened(indices[0]));
  if (storage.isSparse())
    return lines;
  Sizes shape = indices[0].shape();
  shape.insert(op.getAxis() ? shape.begin() : shape.end(),
               x.shape[1 - op.getAxis()]);
  return Stored::dense(reshape(toDense(lines), shape));
}

Stored Lowering::resultOf(Operation *op, const StorageType &storage) {
  if (op->hasTrait<Broadcasting>())
    return elementwise(op, storage);
  Stored x = (*this)[op->getOperand(0)];
  return TypeSwitch<Operation *, Stored>(op)
      .Case([&](ConvertOp) { return x; })
      .Case([&](SampleOp op) {
        return sampled(op.getInput(), (*this)[op.getPattern()]);
      })
      .Case([&](AssembleOp op) {
        Exprs parts = asExprs(builder, op.getComponents());
        Expr values = parts.pop_back_val();
        return Stored{storage, declaredShape(op), parts, values};
      })
      .Case([&](FromEntriesOp op) {
        Sizes shape = declaredShape(op);
        Exprs indices = asExprs(builder, op.getIndices());
        for (auto [index, size] : llvm::zip(indices, shape))
          index = clipped(index, size);
        Sizes spread(shape.begin() + indices.size() - 1, shape.end());
        spread[0] = indices[0].size(0);
        return fromEntries(storage, shape, indices,
                           broadcastTo(x.values, spread));
      })
      .Case([&](StoredCountOp op) {
        Size count = componentOf(x, op.getPart()).size(0);
        return Stored::dense(fromSize(builder, count));
      })
      .Case([&](StoredOp op) {
        return Stored::dense(componentOf(x, op.getPart()));
      })
      .Case([&](TransposeOp op) { return x.transposed(op.getAxes()); })
      .Case(
          [&](ReshapeOp op) { return reshaped(x, storage, declaredShape(op)); })
      .Case([&](SliceOp op) { return sliceOf(x, windowOf(op)); })
      .Case([&](ConcatenateOp op) {
        auto parts = llvm::map_to_vector<2>(
            op.getInputs(), [&](Value part) { return (*this)[part]; });
        return concatenation(parts, op.getAxis());
      })
      .Case([&](GatherOp op) { return gathered(op, storage); })
      .Case([&](MatmulOp op) {
        return product(x, (*this)[op.getRhs()], storage);
      })
      .Case<SumOp, NormOp>([&](auto op) { return total(op, x, storage); })
      .Default([](Operation *op) -> Stored {
        throw Error(ErrorKind::NotImplemented,
                    op->getName().stripDialect().str() +
                        " cannot take sparse operands; run "
                        "mlarr-storage-pipeline first");
      });
}

} // namespace mlarr::sparse
