// Sliding windows and their adjoint.
#include "lowering/graph/regions/Rule.h"

using namespace mlir;

namespace mlarr::regions {
namespace {

struct Windows : RuleOf<WindowsOp> {
  using RuleOf::RuleOf;

  Field emit(Reader &reader, PositionsRef at) const override {
    size_t rank = op.getKernel().size();
    Positions source(at.drop_back(rank));
    for (auto [tap, window, stride, dilation] : llvm::zip_equal(
             MutableArrayRef(source).take_back(rank), at.take_back(rank),
             op.getStrides(), op.getDilations()))
      tap = tap * dilation + window * stride;
    return reader.read(op.getInput(), source);
  }
};

/// Each tap reaches a place from at most one window.
struct OverlapAdd : RuleOf<OverlapAddOp> {
  using RuleOf::RuleOf;

  bool unrolls(double count) const {
    return limits.isHuge(count) && countOf(op.getKernel()) <= kMaxUnrolled;
  }

  Field emit(Reader &reader, PositionsRef at) const override {
    size_t rank = op.getKernel().size();
    auto term = [&](PositionsRef taps) {
      Positions source(at.drop_back(rank));
      llvm::append_range(source, taps);
      Mask reached;
      for (auto [place, tap, stride, dilation] : llvm::zip_equal(
               at.take_back(rank), taps, op.getStrides(), op.getDilations())) {
        Position start = place - tap * dilation;
        source.push_back(reader.clamp(reader.divide(start, stride),
                                      shapeOf(op.getInput())[source.size()]));
        reader.requireEqual(reached, source.back() * stride, start);
      }
      return reader.choose(
          reached, [&] { return reader.read(op.getInput(), source); },
          [&] { return reader.constant(dtypeOfTensor(result), 0); });
    };
    return foldOver(reader, Fold::Sum, op.getKernel(), unrolls(countOf(at)),
                    term);
  }

  double work(PositionsRef at) const override {
    return countOf(at) * countOf(op.getKernel());
  }
  double wholeWork() const override {
    return sizeOf(result) + sizeOf(op.getInput());
  }
  Storage storage() const override {
    return rewrittenIf(unrolls(sizeOf(result)));
  }
};

} // namespace

std::unique_ptr<Rule> windowRuleFor(Operation *op, Limits limits) {
  return firstRuleFor<Windows, OverlapAdd>(op, limits);
}

} // namespace mlarr::regions
