// Reductions, scans and products pass a region of their other axes on.
#include "lowering/graph/regions/Rule.h"

using namespace mlir;

namespace mlarr::regions {
namespace {

template <typename Op, Fold fold>
struct Reduction : RuleOf<Op> {
  using RuleOf<Op>::RuleOf;
  using RuleOf<Op>::op;

  SmallVector<int64_t> reducedShape() const {
    SmallVector<int64_t> shape;
    for (int64_t axis : op.getAxes())
      shape.push_back(shapeOf(op.getInput())[axis]);
    return shape;
  }
  bool unrolls(double count) const {
    return this->limits.isHuge(count) &&
           countOf(reducedShape()) <= kMaxUnrolled;
  }

  Field emit(Reader &reader, PositionsRef at) const override {
    auto term = [&](PositionsRef reduced) {
      Positions source(at);
      for (auto [axis, position] : llvm::zip_equal(op.getAxes(), reduced))
        if (op.getKeepdims())
          source[axis] = position;
        else
          source.insert(source.begin() + axis, position);
      return reader.read(op.getInput(), source);
    };
    return foldOver(reader, fold, reducedShape(), unrolls(countOf(at)), term);
  }

  double work(PositionsRef at) const override {
    return countOf(at) * countOf(reducedShape());
  }
  Storage storage() const override {
    return Rule::rewrittenIf(unrolls(sizeOf(op)));
  }
};

/// A few elements of a line are masked reductions, which store nothing.
template <typename Op, Fold fold>
struct Scan : RuleOf<Op> {
  using RuleOf<Op>::RuleOf;
  using RuleOf<Op>::op;
  using Rule::limits;

  /// The part of a line that the selected elements depend on.
  struct Span {
    int64_t first, length;
  };
  Span spanOf(PositionsRef at) const {
    auto [low, high] = at[op.getAxis()].bounds;
    return op.getReverse() ? Span{low, shapeOf(op)[op.getAxis()] - low}
                           : Span{0, high + 1};
  }
  double scanWork(PositionsRef at) const {
    return countOf(replaced(at, op.getAxis(), 0)) * spanOf(at).length;
  }
  double maskWork(PositionsRef at) const {
    return countOf(at) * spanOf(at).length;
  }
  bool masks(PositionsRef at) const {
    return maskWork(at) <= scanWork(at) * limits.allowance(scanWork(at));
  }
  bool unrolls(PositionsRef at) const {
    return limits.isHuge(countOf(at)) && spanOf(at).length <= kMaxUnrolled;
  }

  Field emit(Reader &reader, PositionsRef at) const override {
    Span span = spanOf(at);
    const Position &end = at[op.getAxis()];
    auto read = [&](const Position &position) {
      return reader.read(op.getInput(), replaced(at, op.getAxis(), position));
    };
    if (!masks(at)) {
      Position line = reader.across(span.length)[0];
      return alongLines(reader, read(line + span.first), line, end - span.first,
                        [&](Expr x, int64_t axis) {
                          return apply<Op>(x, axis, op.getReverse());
                        });
    }
    auto term = [&](PositionsRef step) {
      Position position = step[0] + span.first;
      Mask reached;
      reader.requireAtMost(reached, op.getReverse() ? end : position,
                           op.getReverse() ? position : end);
      return reader.choose(
          reached, [&] { return read(position); },
          [&] {
            return reader.constant(dtypeOfTensor(op), fold == Fold::Product);
          });
    };
    return foldOver(reader, fold, span.length, unrolls(at), term);
  }

  double work(PositionsRef at) const override {
    return masks(at) ? maskWork(at) / limits.allowance(scanWork(at))
                     : scanWork(at);
  }
  double wholeWork() const override { return sizeOf(op); }
  Storage storage() const override {
    Positions at = everywhere(shapeOf(op));
    return Rule::rewrittenIf(masks(at) && unrolls(at));
  }
};

/// Counters that both operands share are batch axes, so any region of a product
/// is a product. It becomes a sum of products where that spares a huge tensor.
struct Matmul : RuleOf<MatmulOp> {
  using RuleOf::RuleOf;

  int64_t depth() const { return shapeOf(op.getLhs()).back(); }
  Positions inLhs(PositionsRef at, const Position &step) const {
    return beforeBroadcast(replaced(at, at.size() - 1, step),
                           shapeOf(op.getLhs()));
  }
  Positions inRhs(PositionsRef at, const Position &step) const {
    return beforeBroadcast(replaced(at, at.size() - 2, step),
                           shapeOf(op.getRhs()));
  }

  bool unrolls(PositionsRef at) const {
    return limits.isHuge(countOf(at)) && depth() <= kMaxUnrolled;
  }
  /// Whether computing the operand again for each use beats storing it.
  bool isWorthStreaming(double operandCount, PositionsRef at) const {
    return limits.isHuge(operandCount) &&
           work(at) <= operandCount * limits.allowance(operandCount);
  }

  Field emit(Reader &reader, PositionsRef at) const override {
    double largest =
        depth() * std::max(countOf(inLhs(at, 0)), countOf(inRhs(at, 0)));
    if (depth() > 1 && !unrolls(at) && !isWorthStreaming(largest, at))
      return multiplyMatrices(reader, at);
    Field sum = foldOver(
        reader, Fold::Sum, depth(), unrolls(at), [&](PositionsRef step) {
          return reader.combine({reader.read(op.getLhs(), inLhs(at, step[0])),
                                 reader.read(op.getRhs(), inRhs(at, step[0]))},
                                [](const Exprs &in) {
                                  Expr a = widened(in[0]);
                                  return a * widened(in[1]);
                                });
        });
    return reader.cast(sum, dtypeOfTensor(result));
  }

  Field multiplyMatrices(Reader &reader, PositionsRef at) const {
    Position step = reader.across(depth())[0];
    Field lhs = reader.read(op.getLhs(), inLhs(at, step));
    Field rhs = reader.read(op.getRhs(), inRhs(at, step));
    Counters summed = countersOf(step);
    Counters rows = without(lhs.counters, rhs.counters);
    Counters columns = without(rhs.counters, lhs.counters);
    Counters batch = without(without(lhs.counters, rows), summed);
    auto joined = [&](const Counters &first, const Counters &second) {
      Counters counters = batch;
      counters.append(first);
      counters.append(second);
      return counters;
    };
    auto asMatrices = [&](const Field &field, const Counters &first,
                          const Counters &second) {
      SmallVector<int64_t> shape = extentsOf(batch);
      shape.push_back(countOf(extentsOf(first)));
      shape.push_back(countOf(extentsOf(second)));
      return reader.reshaped(reader.spread(field, joined(first, second)),
                             shape);
    };
    Expr left = asMatrices(lhs, rows, summed);
    Expr product = matmul(left, asMatrices(rhs, summed, columns));
    Counters counters = joined(rows, columns);
    return {reader.reshaped(product, extentsOf(counters)), counters};
  }

  double work(PositionsRef at) const override { return countOf(at) * depth(); }

  /// A product reads an argument in place, also if it is transposed.
  static bool isComputed(Value tensor) {
    while (isa_and_present<ReshapeOp, TransposeOp>(tensor.getDefiningOp()))
      tensor = tensor.getDefiningOp()->getOperand(0);
    return tensor.getDefiningOp();
  }
  Storage storage() const override {
    Positions at = everywhere(shapeOf(result));
    auto streams = [&](Value operand) {
      return isComputed(operand) && isWorthStreaming(sizeOf(operand), at);
    };
    return rewrittenIf(unrolls(at) || streams(op.getLhs()) ||
                       streams(op.getRhs()));
  }
};

} // namespace

std::unique_ptr<Rule> axisRuleFor(Operation *op, Limits limits) {
  return firstRuleFor<
      Reduction<SumOp, Fold::Sum>, Reduction<ProdOp, Fold::Product>,
      Reduction<MaxOp, Fold::Max>, Reduction<MinOp, Fold::Min>,
      Scan<CumsumOp, Fold::Sum>, Scan<CumprodOp, Fold::Product>, Matmul>(
      op, limits);
}

} // namespace mlarr::regions
