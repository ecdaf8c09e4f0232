// Ops whose positions are tensors.
#include "lowering/graph/regions/Rule.h"

using namespace mlir;

namespace mlarr::regions {
namespace {

/// The elements of an `i64` tensor as a linear form, if they are simple
/// arithmetic on iotas and constants.
std::optional<Position> linearForm(Reader &reader, Value index,
                                   PositionsRef positions, int depth = 0) {
  constexpr int kMaxDepth = 10;
  // Doubles hold these exactly, and arithmetic on them does not wrap.
  constexpr double kMaxMagnitude = 0x1p50;
  auto magnitude = [](const Position &p) {
    return std::max(std::abs(double(p.bounds.low)),
                    std::abs(double(p.bounds.high)));
  };
  Operation *op = index.getDefiningOp();
  if (!op || depth > kMaxDepth ||
      !cast<ShapedType>(index.getType()).hasStaticShape())
    return std::nullopt;
  if (std::optional<double> number = uniformValue(index))
    return std::abs(*number) < kMaxMagnitude
               ? std::optional<Position>(int64_t(*number))
               : std::nullopt;

  Positions at = beforeBroadcast(positions, shapeOf(index));
  if (auto iota = dyn_cast<IotaOp>(op))
    return at[iota.getAxis()];
  if (isa<BroadcastToOp, ReshapeOp, TransposeOp, SliceOp>(op)) {
    Value input = op->getOperand(0);
    if (!cast<ShapedType>(input.getType()).hasStaticShape())
      return std::nullopt;
    return linearForm(reader, input, *sourcePositions(reader, op, at),
                      depth + 1);
  }
  // An index that might have counted from the end.
  if (auto choice = dyn_cast<WhereOp>(op)) {
    auto test = choice.getCondition().getDefiningOp<LessOp>();
    if (!test || test.getLhs() != choice.getOnFalse() ||
        uniformValue(test.getRhs()) != 0)
      return std::nullopt;
    auto linear = linearForm(reader, test.getLhs(), at, depth + 1);
    return linear && linear->bounds.low >= 0 ? linear : std::nullopt;
  }
  if (!isa<AddOp, SubtractOp, MultiplyOp, ModOp>(op))
    return std::nullopt;
  auto a = linearForm(reader, op->getOperand(0), at, depth + 1);
  auto b = a ? linearForm(reader, op->getOperand(1), at, depth + 1) : a;
  if (!b)
    return std::nullopt;
  if (isa<ModOp>(op))
    return a->bounds.low >= 0 && a->bounds.high < b->bounds.low ? a
                                                                : std::nullopt;
  if (!isa<MultiplyOp>(op))
    return isa<AddOp>(op) ? *a + *b : *a - *b;
  if (a->isConstant())
    std::swap(a, b);
  if (!b->isConstant() || magnitude(*a) * magnitude(*b) > kMaxMagnitude)
    return std::nullopt;
  return *a * b->constant;
}

/// The position that an index tensor addresses on an axis of `size`.
Position addressed(Reader &reader, Value index, PositionsRef at, int64_t size) {
  if (std::optional<Position> linear = linearForm(reader, index, at))
    return reader.clamp(*linear, size);
  return reader.clamp(reader.read(index, at), size);
}

struct Gather : RuleOf<GatherOp> {
  using RuleOf::RuleOf;

  Field emit(Reader &reader, PositionsRef at) const override {
    ArrayRef<int64_t> shape = shapeOf(op.getInput());
    size_t trailing = shape.size() - op.getAxis() - op.getIndices().size();
    Positions source(at.take_front(op.getAxis()));
    for (Value index : op.getIndices())
      source.push_back(addressed(reader, index, at.drop_back(trailing),
                                 shape[source.size()]));
    llvm::append_range(source, at.take_back(trailing));
    return reader.read(op.getInput(), source);
  }
};

/// An element of the result searches the writes for those that hit it. Where an
/// index just counts along an axis of the writes, one step on that axis can.
class Scatter : public RuleOf<ScatterOp> {
public:
  Scatter(ScatterOp op, Limits limits) : RuleOf(op, limits) {
    for (Value index : op.getIndices()) {
      ArrayRef<int64_t> own = shapeOf(index);
      if (own.size() > writes.size())
        writes.insert(writes.begin(), own.size() - writes.size(), 1);
      for (auto [size, ownSize] :
           llvm::zip(llvm::reverse(writes), llvm::reverse(own)))
        size = std::max(size, ownSize);
    }
    searched = writes;

    Block scratch;
    Reader probe(op.getLoc(), scratch);
    Positions each = probe.across(writes);
    for (auto [number, index] : llvm::enumerate(op.getIndices())) {
      size_t axis = op.getAxis() + number;
      std::optional<Position> linear = linearForm(probe, index, each);
      if (!linear || linear->terms.size() != 1 || linear->bounds.low < 0 ||
          linear->bounds.high >= shapeOf(result)[axis])
        continue;
      const Term &term = linear->terms[0];
      for (auto [along, counted] : llvm::enumerate(each))
        if (searched[along] > 1 && counted.terms[0].field == term.field) {
          searched[along] = 1;
          solved.push_back({along, axis, linear->constant, term.scale});
        }
    }
  }

  Field emit(Reader &reader, PositionsRef at) const override {
    Field old = reader.read(op.getInput(), at);
    if (countOf(searched) <= kMaxUnrolled)
      return replayWrites(reader, at, old);
    if (op.getAccumulate())
      return addWrites(reader, at, old);

    Field last = foldOver(
        reader, Fold::Max, searched, false, [&](PositionsRef candidate) {
          return reader.choose(
              hits(reader, at, candidate),
              [&] {
                return reader.valueOf(rowMajorOffset(candidate, searched));
              },
              [&] { return reader.constant(DType::Int64, -1); });
        });
    Positions winner =
        reader.unravel(reader.clamp(last, countOf(searched)), searched);
    Mask found{
        reader.combine<GreaterEqualOp>(last, reader.constant(DType::Int64, 0))};
    return reader.choose(
        found, [&] { return written(reader, at, winner); },
        [&] { return old; });
  }

  double work(PositionsRef at) const override {
    return countOf(at) * countOf(searched);
  }
  double wholeWork() const override {
    double stored = sizeOf(result) + writtenCount();
    return stored * limits.allowance(stored);
  }
  Storage storage() const override {
    if (hasHugeResult())
      return rewrittenIf(countOf(searched) <= kMaxUnrolled);
    return rewrittenIf(limits.isHuge(writtenCount()) &&
                       work(everywhere(shapeOf(result))) <= wholeWork());
  }

private:
  double writtenCount() const {
    return sizeOf(result) * countOf(writes) /
           countOf(shapeOf(result).slice(op.getAxis(), op.getIndices().size()));
  }

  /// Completes a position on the searched axes to that of a write.
  Positions writeAt(Reader &reader, PositionsRef at,
                    PositionsRef candidate) const {
    Positions write(candidate);
    for (const Solved &s : solved)
      write[s.along] = reader.clamp(
          reader.divide(at[s.axis] - s.origin, s.step), writes[s.along]);
    return write;
  }

  Mask hits(Reader &reader, PositionsRef at, PositionsRef candidate) const {
    Positions write = writeAt(reader, at, candidate);
    Mask mask;
    for (auto [number, index] : llvm::enumerate(op.getIndices())) {
      size_t axis = op.getAxis() + number;
      reader.requireEqual(
          mask, addressed(reader, index, write, shapeOf(result)[axis]),
          at[axis]);
    }
    return mask;
  }

  Field written(Reader &reader, PositionsRef at, PositionsRef candidate) const {
    Positions source(at.take_front(op.getAxis()));
    source.append(writeAt(reader, at, candidate));
    llvm::append_range(source,
                       at.drop_front(op.getAxis() + op.getIndices().size()));
    return reader.read(op.getValues(), source);
  }

  Field replayWrites(Reader &reader, PositionsRef at, Field element) const {
    for (int64_t number = 0; number < countOf(searched); ++number) {
      Positions candidate = reader.unravel(number, searched);
      auto write = [&] {
        Field value = written(reader, at, candidate);
        return op.getAccumulate() ? reader.combine<AddOp>(element, value)
                                  : value;
      };
      element = reader.choose(hits(reader, at, candidate), write,
                              [&] { return element; });
    }
    return element;
  }

  Field addWrites(Reader &reader, PositionsRef at, const Field &old) const {
    Field total = foldOver(
        reader, Fold::Sum, searched, false, [&](PositionsRef candidate) {
          return reader.choose(
              hits(reader, at, candidate),
              [&] { return written(reader, at, candidate); },
              [&] { return reader.constant(dtypeOfTensor(result), 0); });
        });
    return reader.combine<AddOp>(old, total);
  }

  /// Write `i` on the axis `along` goes to `origin + i * step` on `axis`.
  struct Solved {
    size_t along, axis;
    int64_t origin, step;
  };
  SmallVector<Solved> solved;
  /// The shape of the indices, and the same with 1 for the solved axes.
  SmallVector<int64_t> writes, searched;
};

} // namespace

std::unique_ptr<Rule> indexingRuleFor(Operation *op, Limits limits) {
  return firstRuleFor<Gather, Scatter>(op, limits);
}

} // namespace mlarr::regions
