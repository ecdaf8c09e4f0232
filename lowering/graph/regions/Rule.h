// How each kind of op computes some of its elements from some of its operands'.
#pragma once

#include "lowering/graph/regions/Lines.h"

namespace mlarr::regions {

struct Limits {
  /// From this many elements on, a tensor should not be stored.
  double huge;

  bool isHuge(double count) const { return count >= huge; }
  /// How many times the work it is worth to not store `count` elements.
  double allowance(double count) const {
    return isHuge(count) ? std::min(4 * count / huge, 256.0) : 1;
  }
};

/// What becomes of an op that is needed whole.
enum class Storage {
  Fuses,
  Stores,
  /// It would store a huge tensor, but what its rule emits does not.
  FusesIfRewritten
};

class Rule {
public:
  Rule(mlir::Operation *op, Limits limits)
      : result(op->getResult(0)), limits(limits) {}
  virtual ~Rule() = default;

  virtual Field emit(Reader &reader, PositionsRef at) const = 0;
  /// Of `emit`, in elements visited.
  virtual double work(PositionsRef at) const { return countOf(at); }
  /// Of the op itself.
  virtual double wholeWork() const { return work(everywhere(shapeOf(result))); }
  virtual Storage storage() const { return Storage::Fuses; }

protected:
  static Storage rewrittenIf(bool pays) {
    return pays ? Storage::FusesIfRewritten : Storage::Stores;
  }
  bool hasHugeResult() const { return limits.isHuge(sizeOf(result)); }

  mlir::Value result;
  Limits limits;
};

template <typename Op>
class RuleOf : public Rule {
public:
  RuleOf(Op op, Limits limits) : Rule(op, limits), op(op) {}

protected:
  mutable Op op;
};

// Each gives null for an op of another kind. The op's shapes must be static.
std::unique_ptr<Rule> layoutRuleFor(mlir::Operation *op, Limits limits);
std::unique_ptr<Rule> indexingRuleFor(mlir::Operation *op, Limits limits);
std::unique_ptr<Rule> axisRuleFor(mlir::Operation *op, Limits limits);
std::unique_ptr<Rule> orderRuleFor(mlir::Operation *op, Limits limits);
std::unique_ptr<Rule> windowRuleFor(mlir::Operation *op, Limits limits);

/// The rule among `Rules` that is for the op's kind.
template <typename... Rules>
std::unique_ptr<Rule> firstRuleFor(mlir::Operation *op, Limits limits) {
  std::unique_ptr<Rule> rule;
  auto offer = [&]<typename R, typename Op>(R *, RuleOf<Op> *) {
    if (auto typed = mlir::dyn_cast<Op>(op))
      rule = std::make_unique<R>(typed, limits);
  };
  (offer(static_cast<Rules *>(nullptr), static_cast<Rules *>(nullptr)), ...);
  return rule;
}

/// Where an op that only moves elements takes them from. Nothing for other ops.
std::optional<Positions> sourcePositions(Reader &reader, mlir::Operation *op,
                                         PositionsRef at);

} // namespace mlarr::regions
