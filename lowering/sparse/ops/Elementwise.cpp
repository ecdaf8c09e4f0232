// An elementwise op first finds its result's entries. It then runs as a dense
// op, on what each operand holds there.
#include "lowering/sparse/Encodings.h"
#include "lowering/sparse/kernels/Kernels.h"
#include "lowering/sparse/ops/Lowering.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/Iterators.h"

using namespace mlir;

namespace mlarr::sparse {
namespace {

Expr applyAgain(Operation *op, ArrayRef<Expr> operands) {
  ImplicitLocOpBuilder &builder = operands.front().builder();
  OperationState state(op->getLoc(), op->getName(), asValues(operands), {},
                       op->getAttrs());
  return emitInferred(builder, state).front();
}

/// The op on single elements or vectors.
ElementFunction scalarFunction(Operation *op) {
  return [op](ArrayRef<Val> operands) {
    return conversion::scalarRuleOf(op->getName())(
        {Vals(operands), dtypeOfTensor(op->getOperand(0)),
         dtypeOfTensor(op->getResult(0))});
  };
}

/// The keys of a tensor's entries, as the columns of a matrix with one row.
Stored asOneRow(const Stored &x, double mark) {
  ImplicitLocOpBuilder &builder = x.builder();
  Sizes sizes = x.levelSizes();
  sizes.truncate(x.depth());
  Expr ends = iota(builder, Size(builder.getIndexAttr(2)), 0) *
              fromSize(builder, x.count());
  return {StorageType::rows(2).compressedAlong(0),
          {builder.getIndexAttr(1), productOf(builder, sizes)},
          {ends, keysOf(levelCoordinates(x), sizes)},
          broadcastTo(scalar(builder, DType::Int8, mark), x.count())};
}

/// The entries of two tensors in one storage, and where each has them, or -1.
struct Meeting {
  Expr keys;
  Exprs slots;
};

Meeting meet(const Stored &a, const Stored &b, bool needsBoth) {
  Stored marks =
      mergeMatrices(asOneRow(a, 1), asOneRow(b, 2), /*needsBoth=*/false,
                    DType::Int8, [](ArrayRef<Val> x) { return x[0] | x[1]; });
  Meeting meeting{marks.indices[1], {}};
  for (double mark : {1, 2}) {
    Expr has = (marks.values & mark) > 0;
    meeting.slots.push_back(where(has, runNumbers(has), -1));
  }
  if (needsBoth) {
    Expr kept = truePositions(isEqual(marks.values, 3));
    for (Expr *array : {&meeting.keys, &meeting.slots[0], &meeting.slots[1]})
      *array = gather(*array, kept, 0);
  }
  return meeting;
}

Stored combined(Operation *op, const Stored &a, const Stored &b,
                bool needsBoth) {
  DType dtype = dtypeOfTensor(op->getResult(0));
  if (a.storage.isCompressedMatrix())
    return mergeMatrices(a, b, needsBoth, dtype, scalarFunction(op));
  auto [keys, slots] = meet(a, b, needsBoth);
  // Some functions of integers loop, and so do not run on vectors.
  Expr values = hasFloats(a.values)
                    ? combineBlocks({a.values, b.values}, slots, dtype,
                                    scalarFunction(op))
                    : applyAgain(op, {takeOrZero(a.values, slots[0]),
                                      takeOrZero(b.values, slots[1])});
  return fromKeys(a.storage, a.shape, keys, values);
}

} // namespace

/// Computes tensors only at the entries of one pattern.
class Sampler {
public:
  Sampler(const Lowering &lowering, Stored pattern)
      : lowering(lowering), pattern(std::move(pattern)) {}

  /// The result broadcasts to the pattern's values.
  Expr at(Value tensor) {
    if (!known.contains(tensor)) {
      Expr values = compute(tensor);
      known[tensor] = values;
    }
    return known[tensor];
  }

  Expr apply(Operation *op) {
    Exprs operands;
    for (Value operand : op->getOperands())
      operands.push_back(at(operand));
    return applyAgain(op, operands);
  }

private:
  Expr compute(Value tensor) {
    Expr x(lowering.builder, tensor);
    if (x.rank() == 0)
      return x;
    if (auto broadcast = tensor.getDefiningOp<BroadcastToOp>())
      return at(broadcast.getInput());
    if (!isEncoded(x.type()) && broadcasts(x))
      return read(x);
    if (auto found = lowering.components.find(tensor);
        found != lowering.components.end())
      return lookUp(found->second);

    Operation *op = tensor.getDefiningOp();
    if (!lowering.sampledOps.contains(op))
      return read(x);
    if (auto view = dyn_cast<TransposeOp>(op)) {
      auto back = invertPermutationVector(view.getAxes());
      return Sampler(lowering, pattern.transposed(back)).at(view.getInput());
    }
    if (auto product = dyn_cast<MatmulOp>(op))
      return sampledProduct({lowering.builder, product.getLhs()},
                            {lowering.builder, product.getRhs()}, pattern);
    return apply(op);
  }

  bool broadcasts(Expr x) const {
    return !llvm::equal(x.type().getShape(), pattern.shape,
                        [](int64_t own, Size whole) {
                          return own != 1 || isConstantIntValue(whole, 1);
                        });
  }

  Expr lookUp(const Stored &x) {
    if (x.sharesPattern(pattern))
      return x.values;
    if (x.storage.storesRows() && pattern.storage.storesRows())
      return rowsAt(x, pattern.indices[0]);
    return elementsAt(x, coordinates());
  }

  Expr read(Expr x) {
    if (pattern.storage.storesRows()) {
      bool varies = x.rank() == pattern.rank() && x.type().getDimSize(0) != 1;
      return varies ? gather(x, asIndex(pattern.indices[0]), 0) : x;
    }
    Exprs indices(coordinates().take_back(x.rank()));
    for (auto [index, size] : llvm::zip(indices, x.type().getShape()))
      if (size == 1)
        index = index.constant(0);
    return gather(x, indices, 0);
  }

  ArrayRef<Expr> coordinates() {
    if (axes.empty())
      axes = axisCoordinates(pattern);
    return axes;
  }

  const Lowering &lowering;
  Stored pattern;
  Exprs axes;
  DenseMap<Value, Expr> known;
};

void Lowering::findSampledOps(func::FuncOp function) {
  auto samples = [&](OpOperand &use) {
    Operation *user = use.getOwner();
    if (isa<SampleOp>(user))
      return use.getOperandNumber() == 0;
    return isa<tensor::DimOp>(user) ||
           (user->hasTrait<Broadcasting>() &&
            isEncoded(user->getResult(0).getType())) ||
           (sampledOps.contains(user) && !isa<MatmulOp>(user));
  };
  function.walk<WalkOrder::PostOrder, ReverseIterator>([&](Operation *op) {
    bool isProduct = isa<MatmulOp>(op) &&
                     cast<ShapedType>(op->getResultTypes()[0]).getRank() == 2;
    if ((isProduct || op->hasTrait<Broadcasting>() ||
         isa<TransposeOp, BroadcastToOp>(op)) &&
        llvm::none_of(op->getOperandTypes(), isEncoded) &&
        llvm::all_of(op->getUses(), samples))
      sampledOps.insert(op);
  });
}

Stored Lowering::sampled(Value tensor, const Stored &pattern) {
  return pattern.withValues(Sampler(*this, pattern).at(tensor));
}

Stored Lowering::elementwise(Operation *op, const StorageType &storage) {
  std::vector<StorageType> storages = operandStorages(op);
  std::vector<Known> values = operandValues(op);
  SmallVector<Stored, 2> all, absorbing;
  for (auto [position, operand] : llvm::enumerate(op->getOperands())) {
    if (storages[position].isSparse())
      all.push_back((*this)[operand]);
    if (absorbs(*infoOf(op), storages, values, position))
      absorbing.push_back(all.back());
  }

  bool needsAll = !absorbing.empty();
  ArrayRef<Stored> deciding = needsAll ? absorbing : all;
  Stored pattern = deciding.front();
  for (const Stored &other : deciding.drop_front()) {
    if (other.sharesPattern(pattern))
      continue;
    if (op->getNumOperands() == 2)
      return combined(op, pattern, other, needsAll);
    pattern = fromKeys(storage, pattern.shape,
                       meet(pattern, other, needsAll).keys, pattern.values);
  }
  return pattern.withValues(Sampler(*this, pattern).apply(op));
}

} // namespace mlarr::sparse
