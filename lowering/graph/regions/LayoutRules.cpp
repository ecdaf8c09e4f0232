// Elementwise ops, and ops that move elements by their positions alone.
#include "lowering/graph/regions/Rule.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace mlarr::regions {
namespace {

/// Visits the shortest runs of axes that hold equally many elements.
void forEachGroup(ReshapeOp op,
                  function_ref<void(size_t firstAxis, ArrayRef<int64_t> sizes,
                                    ArrayRef<int64_t> sourceSizes)>
                      visit) {
  ArrayRef<int64_t> to = shapeOf(op), from = shapeOf(op.getInput());
  for (size_t first = 0; !from.empty();) {
    size_t taken = 1, given = 0;
    for (int64_t have = from[0], want = 1; have != want;)
      if (want < have)
        want *= to[first + given++];
      else
        have *= from[taken++];
    visit(first, to.slice(first, given), from.take_front(taken));
    first += given;
    from = from.drop_front(taken);
  }
}

/// The first position of a window, which lies in bounds.
Position originOf(const StridedWindow &window, size_t axis, int64_t length) {
  if (std::optional<int64_t> known = getConstantIntValue(window.offsets[axis]))
    return *known;
  int64_t span =
      (*getConstantIntValue(window.sizes[axis]) - 1) * window.strides[axis];
  Bounds bounds{std::max<int64_t>(-span, 0),
                length - 1 - std::max<int64_t>(span, 0)};
  return Position(Term{{window.offsets[axis].get<Value>()}, bounds})
      .within(bounds);
}

class Elementwise : public Rule {
public:
  using Rule::Rule;

  Field emit(Reader &reader, PositionsRef at) const override {
    Operation *op = result.getDefiningOp();
    SmallVector<Field, 3> operands;
    for (Value operand : op->getOperands())
      operands.push_back(reader.read(operand, at));
    return reader.combine(operands, [&](const Exprs &in) {
      OperationState state(op->getLoc(), op->getName(), asValues(in), {},
                           op->getAttrs());
      return emitInferred(reader.builder, state).front();
    });
  }
};

template <typename Op>
struct View : RuleOf<Op> {
  using RuleOf<Op>::RuleOf;

  Field emit(Reader &reader, PositionsRef at) const override {
    return reader.read(this->op.getInput(),
                       *sourcePositions(reader, this->op, at));
  }
};

struct Reshape : View<ReshapeOp> {
  using View::View;

  /// Positions on joined axes take a division, and reads there a gather.
  double work(PositionsRef at) const override {
    constexpr double kDivisionCost = 8;
    bool divides = false;
    forEachGroup(op, [&](size_t first, auto sizes, auto sourceSizes) {
      divides |=
          sourceSizes.size() > 1 && countOf(at.slice(first, sizes.size())) > 1;
    });
    return countOf(at) * (divides ? kDivisionCost : 1);
  }
  double wholeWork() const override { return sizeOf(result); }
};

struct Iota : RuleOf<IotaOp> {
  using RuleOf::RuleOf;

  Field emit(Reader &reader, PositionsRef at) const override {
    return reader.cast(reader.valueOf(at[op.getAxis()]), dtypeOfTensor(result));
  }
};

struct Concatenate : RuleOf<ConcatenateOp> {
  using RuleOf::RuleOf;

  struct Part {
    Value tensor;
    int64_t start, size;
  };

  SmallVector<Part> partsAt(PositionsRef at) const {
    Bounds bounds = at[op.getAxis()].bounds;
    SmallVector<Part> parts;
    int64_t start = 0;
    for (Value tensor : op.getInputs()) {
      int64_t size = shapeOf(tensor)[op.getAxis()];
      if (size && start <= bounds.high && start + size > bounds.low)
        parts.push_back({tensor, start, size});
      start += size;
    }
    return parts;
  }

  Field emit(Reader &reader, PositionsRef at) const override {
    const Position &along = at[op.getAxis()];
    Field chosen;
    for (const Part &part : partsAt(at)) {
      Positions inPart(at);
      inPart[op.getAxis()] = reader.clamp(along - part.start, part.size);
      Mask reached;
      if (chosen.tensor)
        reader.requireAtMost(reached, part.start, along);
      chosen = reader.choose(
          reached, [&] { return reader.read(part.tensor, inPart); },
          [&] { return chosen; });
    }
    return chosen;
  }

  double work(PositionsRef at) const override {
    return countOf(at) * partsAt(at).size();
  }
  double wholeWork() const override {
    return sizeOf(result) * limits.allowance(sizeOf(result));
  }
  Storage storage() const override {
    return rewrittenIf(hasHugeResult() &&
                       work(everywhere(shapeOf(result))) <= wholeWork());
  }
};

struct Update : RuleOf<UpdateOp> {
  using RuleOf::RuleOf;

  Field emit(Reader &reader, PositionsRef at) const override {
    StridedWindow window = windowOf(op);
    Mask inside{.isNever = llvm::is_contained(op.getStaticSizes(), 0)};
    Positions inWindow;
    for (size_t axis = 0; axis < at.size() && !inside.isNever; ++axis) {
      int64_t size = op.getStaticSizes()[axis];
      int64_t stride = size == 1 ? 1 : window.strides[axis];
      Position origin = originOf(window, axis, shapeOf(result)[axis]);
      Position steps = reader.divide(at[axis] - origin, stride);
      inWindow.push_back(reader.clamp(steps, size));
      reader.requireEqual(inside, inWindow.back() * stride + origin, at[axis]);
    }
    return reader.choose(
        inside, [&] { return reader.read(op.getValues(), inWindow); },
        [&] { return reader.read(op.getInput(), at); });
  }

  Storage storage() const override { return rewrittenIf(hasHugeResult()); }
};

} // namespace

std::optional<Positions> sourcePositions(Reader &reader, Operation *op,
                                         PositionsRef at) {
  Positions source;
  if (auto broadcast = dyn_cast<BroadcastToOp>(op)) {
    source = beforeBroadcast(at, shapeOf(broadcast.getInput()));
  } else if (auto transpose = dyn_cast<TransposeOp>(op)) {
    source.resize(at.size());
    for (auto [axis, position] : llvm::zip_equal(transpose.getAxes(), at))
      source[axis] = position;
  } else if (auto slice = dyn_cast<SliceOp>(op)) {
    StridedWindow window = windowOf(slice);
    for (auto [axis, length] : llvm::enumerate(shapeOf(slice.getInput())))
      source.push_back(at[axis] * window.strides[axis] +
                       originOf(window, axis, length));
  } else if (auto reshape = dyn_cast<ReshapeOp>(op)) {
    forEachGroup(reshape, [&](size_t first, auto sizes, auto sourceSizes) {
      source.append(reader.unravel(
          rowMajorOffset(at.slice(first, sizes.size()), sizes), sourceSizes));
    });
  } else {
    return std::nullopt;
  }
  return source;
}

std::unique_ptr<Rule> layoutRuleFor(Operation *op, Limits limits) {
  if (op->hasTrait<Broadcasting>())
    return std::make_unique<Elementwise>(op, limits);
  if (auto update = dyn_cast<UpdateOp>(op);
      update && !update.getSizes().empty())
    return nullptr;
  return firstRuleFor<View<BroadcastToOp>, View<TransposeOp>, View<SliceOp>,
                      Reshape, Iota, Concatenate, Update>(op, limits);
}

} // namespace mlarr::regions
