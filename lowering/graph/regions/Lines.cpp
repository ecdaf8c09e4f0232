#include "lowering/graph/regions/Lines.h"

using namespace mlir;

namespace mlarr::regions {
namespace {

template <typename Op>
Expr reduce(Expr terms, Axes axes) {
  return apply<Op>(terms, axes, false);
}

struct Folder {
  Expr (*reduce)(Expr, Axes);
  Field (Reader::*combine)(const Field &, const Field &);
};

/// In the order of `Fold`.
constexpr Folder kFolders[] = {{reduce<SumOp>, &Reader::combine<AddOp>},
                               {reduce<ProdOp>, &Reader::combine<MultiplyOp>},
                               {reduce<MaxOp>, &Reader::combine<MaximumOp>},
                               {reduce<MinOp>, &Reader::combine<MinimumOp>}};

} // namespace

Field foldAlong(Reader &reader, Fold fold, const Field &terms,
                ArrayRef<Counter> reduced) {
  Counters counters = terms.counters;
  addCounters(counters, reduced);
  SmallVector<int64_t> axes;
  for (Counter counter : reduced)
    axes.push_back(axisOf(counter, counters));
  llvm::sort(axes);
  return {kFolders[size_t(fold)].reduce(reader.spread(terms, counters), axes),
          without(counters, reduced)};
}

Field foldOver(Reader &reader, Fold fold, ArrayRef<int64_t> shape, bool unrolls,
               function_ref<Field(PositionsRef)> term) {
  if (!unrolls && countOf(shape) > 1) {
    Positions each = reader.across(shape);
    return foldAlong(reader, fold, term(each), countersOf(each));
  }
  Field total = term(reader.unravel(0, shape));
  DType dtype = dtypeOfTensor(total.tensor);
  // Reductions add and multiply floats in `f64`.
  bool rounds = (fold == Fold::Sum || fold == Fold::Product) &&
                isFloat(dtype) && countOf(shape) > 2;
  DType wide = rounds ? DType::Float64 : dtype;
  total = reader.cast(total, wide);
  for (int64_t number = 1; number < countOf(shape); ++number)
    total = (reader.*kFolders[size_t(fold)].combine)(
        total, reader.cast(term(reader.unravel(number, shape)), wide));
  return reader.cast(total, dtype);
}

Field alongLines(Reader &reader, const Field &lines, const Position &line,
                 const Position &position,
                 function_ref<Expr(Expr, int64_t axis)> emit) {
  Counters along = countersOf(line), counters = without(lines.counters, along);
  Positions at;
  for (Counter counter : counters)
    at.push_back(countedPosition(counter.id, counter.extent));
  at.push_back(position);
  counters.append(along);
  return reader.readWhole(
      emit(reader.spread(lines, counters), counters.size() - 1), at);
}

} // namespace mlarr::regions
