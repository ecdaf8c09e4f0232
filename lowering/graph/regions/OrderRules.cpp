// Ops that order the elements of lines.
#include "lowering/graph/regions/Rule.h"

using namespace mlir;

namespace mlarr::regions {
namespace {

template <typename Op>
Field findExtreme(Reader &reader, const Field &lines, const Position &line) {
  Counter along = countersOf(line)[0];
  return {
      apply<Op>({reader.builder, lines.tensor}, axisOf(along, lines.counters)),
      without(lines.counters, along)};
}

template <typename Op>
struct ArgReduction : RuleOf<Op> {
  using RuleOf<Op>::RuleOf;
  using RuleOf<Op>::op;

  int64_t length() const { return shapeOf(op.getInput())[op.getAxis()]; }

  Field emit(Reader &reader, PositionsRef at) const override {
    if (length() == 1)
      return reader.constant(DType::Int64, 0);
    Position line = reader.across(length())[0];
    Positions source(at);
    source.insert(source.begin() + op.getAxis(), line);
    return findExtreme<Op>(reader, reader.read(op.getInput(), source), line);
  }

  double work(PositionsRef at) const override { return countOf(at) * length(); }
  Storage storage() const override { return Storage::Stores; }
};

/// A value that no number of the dtype comes after.
Field lastInOrder(Reader &reader, DType dtype, bool descending) {
  if (isFloat(dtype))
    return reader.constant(dtype, descending ? -INFINITY : INFINITY);
  int64_t lowest = isSigned(dtype) ? llvm::minIntN(8 * itemSize(dtype)) : 0;
  return reader.cast(reader.valueOf(descending ? lowest : ~lowest), dtype);
}

/// Both sort lines, and keep the first positions of the order. A few of those
/// are found by two reductions each, if the lines are too large to store.
template <typename Op>
struct Ordering : RuleOf<Op> {
  using RuleOf<Op>::RuleOf;
  using RuleOf<Op>::op;
  using Rule::limits;

  size_t axis() const {
    if constexpr (std::is_same_v<Op, TopKOp>)
      return shapeOf(op).size() - 1;
    else
      return op.getAxis();
  }
  int64_t length() const { return shapeOf(op.getInput())[axis()]; }
  bool selects(PositionsRef at) const {
    int64_t rounds = at[axis()].bounds.high + 1;
    return limits.isHuge(length()) && rounds <= kMaxUnrolled &&
           rounds <= limits.allowance(countInLines(at));
  }

  Field emit(Reader &reader, PositionsRef at) const override {
    if (length() == 1)
      return reader.constant(DType::Int64, 0);
    Position line = reader.across(length())[0];
    const Position &rank = at[axis()];
    if (selects(at))
      return select(reader, at, line);
    auto order = [&](Expr x, int64_t along) {
      if constexpr (std::is_same_v<Op, TopKOp>)
        return apply<TopKOp>(x, ValueRange(), ArrayRef(rank.bounds.high + 1),
                             op.getDescending());
      else
        return apply<ArgsortOp>(x, along, op.getDescending());
    };
    return alongLines(reader,
                      reader.read(op.getInput(), replaced(at, axis(), line)),
                      line, rank, order);
  }

  Field select(Reader &reader, PositionsRef at, const Position &line) const {
    bool descending = op.getDescending();
    Field x = reader.read(op.getInput(), replaced(at, axis(), line));
    Field last = lastInOrder(reader, dtypeOfTensor(x.tensor), descending);
    Field taken = reader.constant(DType::Bool, 0), chosen;
    for (int64_t rank = 0; rank <= at[axis()].bounds.high; ++rank) {
      Field open = reader.combine({taken, last, x}, [&](const Exprs &in) {
        return where(descending ? in[0] : in[0] | isNan(in[2]), in[1], in[2]);
      });
      Field best = foldAlong(reader, descending ? Fold::Max : Fold::Min, open,
                             countersOf(line));
      // NaN is largest: it is best if descending, and else it comes last.
      Field score = reader.combine({taken, best, x}, [&](const Exprs &in) {
        Expr wins = isEqual(in[2], in[1]);
        wins = descending ? wins | isNan(in[2]) : wins;
        return where(in[0], 0, castTo(wins, DType::Float32) + 1);
      });
      Field found = findExtreme<ArgmaxOp>(reader, score, line);
      taken = reader.combine<BitwiseOrOp>(
          taken, reader.combine<EqualOp>(reader.valueOf(line), found));
      Mask reached;
      if (rank > 0)
        reader.requireAtMost(reached, rank, at[axis()]);
      chosen =
          reader.choose(reached, [&] { return found; }, [&] { return chosen; });
    }
    return chosen;
  }

  double countInLines(PositionsRef at) const {
    return countOf(replaced(at, axis(), 0)) * length();
  }
  double work(PositionsRef at) const override {
    double count = countInLines(at);
    return selects(at) ? count / limits.allowance(count) : count;
  }
  Storage storage() const override {
    return Rule::rewrittenIf(selects(everywhere(shapeOf(op))));
  }
};

/// Counts the elements of a row that come before the query.
struct Searchsorted : RuleOf<SearchsortedOp> {
  using RuleOf::RuleOf;

  int64_t length() const { return shapeOf(op.getSorted()).back(); }
  bool unrolls(double count) const {
    return limits.isHuge(count) && length() <= kMaxUnrolled;
  }

  Field emit(Reader &reader, PositionsRef at) const override {
    auto precedes = [&](const Exprs &in) {
      Expr element = in[0], query = in[1], isLast = isNan(query);
      Expr isBelow = op.getRight() ? element <= query : element < query;
      isLast = op.getRight() ? isLast : isLast & ~isNan(element);
      return castTo(isBelow | isLast, DType::Int64);
    };
    auto term = [&](PositionsRef step) {
      return reader.combine(
          {reader.read(op.getSorted(), replaced(at, at.size() - 1, step[0])),
           reader.read(op.getQueries(), at)},
          precedes);
    };
    return foldOver(reader, Fold::Sum, length(), unrolls(countOf(at)), term);
  }

  double work(PositionsRef at) const override { return countOf(at) * length(); }
  double wholeWork() const override {
    double stored = sizeOf(result) + sizeOf(op.getSorted());
    return stored * limits.allowance(stored);
  }
  Storage storage() const override {
    return rewrittenIf(unrolls(sizeOf(result)));
  }
};

} // namespace

std::unique_ptr<Rule> orderRuleFor(Operation *op, Limits limits) {
  return firstRuleFor<ArgReduction<ArgmaxOp>, ArgReduction<ArgminOp>,
                      Ordering<ArgsortOp>, Ordering<TopKOp>, Searchsorted>(
      op, limits);
}

} // namespace mlarr::regions
