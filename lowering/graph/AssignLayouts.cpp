#include "dialect/ir/Filters.h"
#include "lowering/graph/Integers.h"
#include "lowering/graph/Passes.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace mlarr {

#define GEN_PASS_DEF_ASSIGNLAYOUTS
#include "lowering/graph/Passes.h.inc"

namespace {

/// With fewer filters, most lanes of a vector would idle.
constexpr int64_t kMinFilters = 8;

/// The transpose that moves the second axis to the end.
SmallVector<int64_t> channelsToEnd(int64_t rank) {
  auto axes = llvm::to_vector(llvm::seq(rank));
  std::rotate(axes.begin() + 1, axes.begin() + 2, axes.end());
  return axes;
}

SmallVector<int64_t> axesWithChannelsLast(Axes axes, int64_t rank) {
  SmallVector<int64_t> places = invertPermutationVector(channelsToEnd(rank));
  auto moved = llvm::map_to_vector(axes, [&](int64_t a) { return places[a]; });
  llvm::sort(moved);
  return moved;
}

bool isOrdinary(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (!tensor)
    return true;
  double elements = 1;
  for (int64_t size : tensor.getShape())
    elements *= ShapedType::isDynamic(size) ? 1 : size;
  return !tensor.getEncoding() && elements > 0 && elements < kHugeElements;
}

class LayoutAssigner {
public:
  void visit(Operation *op) {
    if (!llvm::all_of(op->getOperandTypes(), isOrdinary) ||
        !llvm::all_of(op->getResultTypes(), isOrdinary))
      return;
    if (auto transpose = dyn_cast<TransposeOp>(op))
      return noteLayout(transpose);
    ImplicitLocOpBuilder here(op->getLoc(), op);
    builder = &here;
    Exprs moved = TypeSwitch<Operation *, Exprs>(op)
                      .Case<ConvolutionOp, DeconvolutionOp>(
                          [&](auto op) { return convolve(op); })
                      .Default([&](Operation *op) {
                        return followsOperands(op) ? follow(op) : Exprs();
                      });
    if (moved.empty())
      return;
    for (auto [old, result] : llvm::zip_equal(op->getResults(), moved))
      old.replaceAllUsesWith(restore(result, old, op));
    op->erase();
  }

private:
  static int64_t rankOf(Value tensor) {
    return cast<ShapedType>(tensor.getType()).getRank();
  }

  /// Data that a program keeps with its channels last reaches a layer this way.
  void noteLayout(TransposeOp op) {
    int64_t rank = op.getType().getRank();
    auto isLayer =
        llvm::IsaPred<ConvolutionOp, DeconvolutionOp, MaxPoolOp, SumPoolOp>;
    if (rank > 2 && llvm::any_of(op->getUsers(), isLayer) &&
        op.getAxes() == Axes(invertPermutationVector(channelsToEnd(rank))))
      lastOf[op] = op.getInput();
  }

  bool followsOperands(Operation *op) const {
    if (!op->hasTrait<Broadcasting>())
      return isa<ConcatenateOp>(op)
                 ? llvm::any_of(op->getOperands(),
                                [&](Value x) { return lastOf.contains(x); })
                 : op->getNumOperands() && lastOf.contains(op->getOperand(0));
    return llvm::any_of(op->getOperands(), [&](Value x) {
      return lastOf.contains(x) && rankOf(x) == rankOf(op->getResult(0));
    });
  }

  /// `value`, broadcast to `rank` axes, with its channels last.
  Expr last(Value value, int64_t rank) {
    Expr x(*builder, value);
    if (Value known = lastOf.lookup(value); known && x.rank() == rank)
      return {*builder, known};
    if (x.rank() == 0)
      return x;
    x = expandDims(x, llvm::to_vector(llvm::seq(rank - x.rank())));
    return apply<TransposeOp>(x, channelsToEnd(rank));
  }

  /// What stands for `old`. Ops that read it may follow into the layout.
  Value restore(Expr result, Value old, Operation *op) {
    result = castTo(result, dtypeOfTensor(old));
    Expr restored = apply<TransposeOp>(
        result, invertPermutationVector(channelsToEnd(result.rank())));
    if (restored.rank() != rankOf(old)) {
      Sizes kept;
      auto axes = op->getAttrOfType<DenseI64ArrayAttr>("axes").asArrayRef();
      for (int64_t axis = 0; axis < restored.rank(); ++axis)
        if (!llvm::is_contained(axes, axis))
          kept.push_back(restored.size(axis));
      return withType(reshape(restored, kept), old.getType());
    }
    restored = withType(restored, old.getType());
    // A vector for each image has no layout to pass on.
    if (llvm::any_of(restored.type().getShape().drop_front(2),
                     [](int64_t size) { return size != 1; }))
      lastOf[restored] = result;
    return restored;
  }

  template <typename Op>
  Exprs convolve(Op op) {
    Sliding sliding(op);
    int64_t filters = op.getType().getDimSize(1), rank = sliding.rank() + 2;
    if constexpr (std::is_same_v<Op, ConvolutionOp>)
      if (op.getGroups() > 1 && int64_t(op.getGroups()) == filters &&
          op.getWeight().getType().getDimSize(1) == 1 &&
          filters >= kMinFilters && lastOf.contains(op.getInput()))
        return withBias(op, filterEachChannel(op));
    if (op.getGroups() != 1 || !suitsFilters(sliding) ||
        (!ShapedType::isDynamic(filters) && filters < kMinFilters))
      return {};
    auto isOne = [](int64_t number) { return number == 1; };
    bool isProduct = llvm::all_of(sliding.kernel, isOne);
    // With one tap, either layout is a matrix product, but only this one has
    // integer kernels.
    bool gains = lastOf.contains(op.getInput()) ||
                 isCastFrom(op.getWeight(), kIntegerWeights);
    if (isProduct && (!gains || std::is_same_v<Op, DeconvolutionOp>))
      return {};

    Expr x = widened(last(op.getInput(), rank));
    auto filtersLast = llvm::to_vector(llvm::seq(rank));
    std::rotate(filtersLast.begin(), filtersLast.begin() + 1,
                filtersLast.end());
    Expr stored = widened({*builder, op.getWeight()});
    Expr weight = apply<TransposeOp>(stored, filtersLast), result;
    if constexpr (std::is_same_v<Op, DeconvolutionOp>)
      result = unfilter(
          sliding, x, weight,
          mixedSizes(op.getStaticSizes(), op.getSizes(), op.getContext()));
    else
      result = isProduct ? mixChannels(sliding, x, stored)
                         : filter(sliding, x, weight);
    return withBias(op, result);
  }

  template <typename Op>
  Exprs withBias(Op op, Expr result) {
    return {op.getBias() ? result + widened({*builder, op.getBias()}) : result};
  }

  Expr filterEachChannel(ConvolutionOp op) {
    ChannelsLast sliding{Sliding(op)};
    int64_t rank = sliding.rank() + 1;
    Expr x = widened(last(op.getInput(), rank));
    // (filters, 1, kernel...) as (kernel..., 1, ones..., filters).
    auto order = llvm::to_vector(llvm::seq<int64_t>(2, rank));
    order.append({1, 0});
    Expr weight = expandDims(
        apply<TransposeOp>(widened({*builder, op.getWeight()}), order),
        llvm::to_vector(llvm::seq(rank - 1, 2 * rank - 3)));
    return apply<SumOp>(sliding.windows(x) * weight, sliding.tapAxes(x), false);
  }

  Expr mixChannels(const Sliding &sliding, Expr x, Expr weight) {
    StridedWindow taken = wholeOf(x);
    for (auto [axis, stride] : llvm::enumerate(sliding.strides)) {
      Size &size = taken.sizes[axis + 1];
      size = addSizes(*builder, size, builder->getIndexAttr(stride - 1));
      size = divideSize(*builder, size, stride);
      taken.strides[axis + 1] = stride;
    }
    if (llvm::any_of(sliding.strides, [](int64_t step) { return step != 1; }))
      x = slice(x, taken);
    return matmul(
        x, swapLastAxes(reshape(weight, {weight.size(0), weight.size(1)})));
  }

  /// The same op on operands with their channels last, if it has that form.
  Exprs follow(Operation *op) {
    NamedAttrList attributes(op->getAttrDictionary());
    auto ints = [&](StringRef name) {
      return op->getAttrOfType<DenseI64ArrayAttr>(name).asArrayRef();
    };
    auto setInts = [&](StringRef name, Axes values) {
      attributes.set(name, builder->getDenseI64ArrayAttr(values));
    };
    bool reduces = isa<SumOp, MeanOp, MaxOp, MinOp>(op);
    if (!reduces && !op->hasTrait<Broadcasting>() &&
        !isa<NormalizeOp, ConcatenateOp, MaxPoolOp, SumPoolOp>(op))
      return {};

    int64_t rank = rankOf(reduces ? op->getOperand(0) : op->getResult(0));
    if (reduces)
      attributes.set("keepdims", builder->getBoolAttr(true));
    if (reduces || isa<NormalizeOp>(op))
      setInts("axes", axesWithChannelsLast(ints("axes"), rank));
    if (auto join = dyn_cast<ConcatenateOp>(op))
      attributes.set("axis", builder->getI64IntegerAttr(axesWithChannelsLast(
                                 int64_t(join.getAxis()), rank)[0]));
    if (isa<MaxPoolOp, SumPoolOp>(op)) {
      if (std::ssize(ints("kernel")) != rank - 2)
        return {};
      ChannelsLast sliding(isa<MaxPoolOp>(op) ? Sliding(cast<MaxPoolOp>(op))
                                              : Sliding(cast<SumPoolOp>(op)));
      setInts("kernel", sliding.kernel);
      setInts("strides", sliding.strides);
      setInts("dilations", sliding.dilations);
      setInts("pad_before", sliding.before);
      setInts("pad_after", sliding.after);
    }

    OperationState state(op->getLoc(), op->getName());
    state.attributes = attributes;
    for (Value operand : op->getOperands())
      state.addOperands(last(operand, rank).value());
    return emitInferred(*builder, state);
  }

  ImplicitLocOpBuilder *builder = nullptr;
  /// For a tensor with its channels second, the one that it is a transpose of.
  DenseMap<Value, Value> lastOf;
};

struct AssignLayouts : impl::AssignLayoutsBase<AssignLayouts> {
  void runOnOperation() override {
    LayoutAssigner assigner;
    getOperation().walk([&](Operation *op) { assigner.visit(op); });
  }
};

} // namespace
} // namespace mlarr
