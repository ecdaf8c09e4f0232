#include "lowering/gemm/filters/Filters.h"

#include "lowering/cpu/Tasks.h"
#include "lowering/gemm/integer/IntegerFilters.h"

using namespace mlir;

namespace mlarr {
namespace {

/// Below these sizes, Winograd's transforms cost more than they save.
constexpr int64_t kMinWinogradChannels = 16, kMinWinogradSide = 4;

Filtering readFiltering(GemmEmitter &e, FilterCallOp op) {
  Vals sizes = e.wrap(op.getSizes());
  Val one = e.index(1);
  FilterAxis unit = {one, one, one, one, one, e.index(0)};
  Filtering f = {flatten(e(op.getInput())),
                 flatten(e(op.getFactor())),
                 flatten(e(op.getOutput())),
                 sizes[0],
                 sizes[1],
                 sizes[2],
                 {unit, unit, unit}};
  auto isPositive = [](int64_t padding) { return padding > 0; };
  f.isPadded = llvm::any_of(op.getPadBefore(), isPositive) ||
               llvm::any_of(op.getPadAfter(), isPositive);
  size_t rank = op.getKernel().size();
  for (size_t axis = 0; axis < rank; ++axis)
    f.axes[f.axes.size() - rank + axis] = {sizes[3 + 2 * axis],
                                           sizes[4 + 2 * axis],
                                           e.index(op.getKernel()[axis]),
                                           e.index(op.getStrides()[axis]),
                                           e.index(op.getDilations()[axis]),
                                           e.index(op.getPadBefore()[axis])};
  // The rows of a matrix are quickest to list as one line of pixels.
  if (rank == 0) {
    f.axes.back().size = f.axes.back().windows = f.batch;
    f.batch = one;
  }
  return f;
}

/// It leaves out the batch, so that an image's result does not depend on it.
Val suitsWinograd(GemmEmitter &e, FilterCallOp op, const Filtering &f) {
  auto isTwice = [](ArrayRef<int64_t> values, int64_t value) {
    return values.equals({value, value});
  };
  bool slidesSimply = !e.element.isF64() && isTwice(op.getKernel(), 3) &&
                      isTwice(op.getStrides(), 1) &&
                      isTwice(op.getDilations(), 1);
  Val side = min(f.axes[1].windows, f.axes[2].windows);
  return (min(f.channels, f.filters) >= kMinWinogradChannels) &
         (side >= kMinWinogradSide) & slidesSimply;
}

} // namespace

void emitFilterCall(GemmEmitter &e, FilterCallOp op) {
  Filtering f = readFiltering(e, op);
  bool isGradient = op.getGradient();
  Val results = f.filters * (isGradient ? f.channels : f.pixels());
  Val isDone = e.choose(
      suitsWinograd(e, op, f) & (f.batch > 0),
      [&] {
        if (e.element.isInteger())
          return Vals{emitIntegerWinograd(e, f)};
        return Vals{isGradient ? emitWinogradGradient(e, f)
                               : emitWinogradFilter(e, f)};
      },
      [&] { return Vals{results == 0}; })[0];
  e.when(~isDone, [&] {
    if (e.element.isInteger())
      return emitIntegerFilter(e, f);
    isGradient ? emitDirectGradient(e, f) : emitDirectFilter(e, f);
  });
}

void forEachPart(GemmEmitter &e, ArrayRef<Cut> cuts, Val cost,
                 function_ref<void(ArrayRef<Part>, Val)> body) {
  Val count = e.index(1);
  for (const Cut &cut : cuts)
    count = count * cut.count;
  Val group = ceilDiv(kTaskCost, max(cost, 1));
  e.parallel(ceilDiv(count, group), kTaskCost, [&](Val task) {
    e.loop(task * group, min((task + 1) * group, count), 1, [&](Val number) {
      SmallVector<Part> parts(cuts.size());
      Val rest = number;
      for (size_t i = cuts.size(); i-- > 0;) {
        Val digit = rest % cuts[i].count;
        parts[i] = {cuts[i].start(digit), cuts[i].length(digit)};
        rest = rest / cuts[i].count;
      }
      body(parts, number);
    });
  });
}

Val spacedOut(Val channels) {
  return select(channels % 64 == 0, channels + 16, channels);
}

} // namespace mlarr
