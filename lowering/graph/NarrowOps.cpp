// Ops are visited from last to first. When a tensor's turn comes, every read of
// it is known, so it is decided once whether they are answered from the whole
// tensor or by reading its operands.

#include "dialect/rules/Error.h"
#include "lowering/graph/Passes.h"
#include "lowering/graph/Traversal.h"
#include "lowering/graph/regions/Rule.h"

using namespace mlir;

namespace mlarr {

#define GEN_PASS_DEF_NARROWOPS
#include "lowering/graph/Passes.h.inc"

namespace regions {
namespace {

/// The part of the work that may remain. Narrowing adds copies and gathers,
/// which matter less where a huge tensor is involved.
constexpr double kMaxShare = 0.25, kMaxHugeShare = 0.75;
/// An op is emitted at most this often, which keeps compile time linear.
constexpr size_t kMaxCopies = 8, kMaxHugeCopies = 128;

/// Positions in such a tensor are far from overflowing.
bool isPlain(Value value) {
  auto type = dyn_cast<RankedTensorType>(value.getType());
  return type && type.hasStaticShape() && sizeOf(value) < 0x1p50;
}

bool hasPlainTensors(Operation *op) {
  auto isFit = [&](Value operand) {
    return operand.getType().isIndex() ||
           (isPlain(operand) &&
            (sizeOf(operand) > 0 || isa<ConcatenateOp, UpdateOp>(op)));
  };
  return op->getNumResults() == 1 && isPlain(op->getResult(0)) &&
         sizeOf(op->getResult(0)) > 0 && llvm::all_of(op->getOperands(), isFit);
}

class Narrower {
public:
  Narrower(Block &block, double smallest, Limits limits)
      : block(block), smallest(smallest), limits(limits),
        reader(block.getParentOp()->getLoc(), emitted) {}

  ~Narrower() { emitted.dropAllDefinedValueUses(); }

  /// Whether anything changed.
  bool run() {
    for (Operation &op : block)
      weigh(&op);
    if (weights.empty())
      return false;
    for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block)))
      if (weights.contains(&op))
        visit(&op);
    if (emitted.empty())
      return false;
    reader.finish();
    placeEmittedOps();
    return true;
  }

private:
  /// Records the largest tensor that the op or an op before it touches.
  void weigh(Operation *op) {
    if (!hasPlainTensors(op))
      return;
    bool isFree = isa<ReshapeOp>(op);
    double weight = isFree ? 0 : sizeOf(op->getResult(0));
    for (Value operand : op->getOperands())
      if (isPlain(operand))
        weight = std::max({weight, isFree ? 0 : sizeOf(operand),
                           weights.lookup(operand.getDefiningOp())});
    if (weight >= smallest)
      weights[op] = weight;
  }

  std::unique_ptr<Rule> ruleFor(Operation *op) const {
    for (auto find : {layoutRuleFor, indexingRuleFor, axisRuleFor, orderRuleFor,
                      windowRuleFor})
      if (std::unique_ptr<Rule> rule = find(op, limits))
        return rule;
    return nullptr;
  }

  /// Whether a user that remains needs the tensor in memory.
  bool isStored(Value tensor) const {
    return llvm::any_of(tensor.getUsers(), [&](Operation *user) {
      if (user->getBlock() != &block && user->getBlock() != &emitted)
        return true;
      if (isa<ReshapeOp, Placeholder>(user))
        return isStored(user->getResult(0));
      return !user->hasTrait<Broadcasting>() &&
             !isa<BroadcastToOp, TransposeOp, SliceOp, GatherOp, SumOp, ProdOp,
                  MaxOp, MinOp, ArgmaxOp, ArgminOp, WindowsOp, RandomIntegerOp,
                  RandomLogGammaOp, RandomPoissonOp, RandomBinomialOp>(user);
    });
  }

  double maxShareOf(Operation *op) const {
    return limits.isHuge(weights.lookup(op)) ? kMaxHugeShare : kMaxShare;
  }

  /// Whether the op selects a part of a tensor that might be narrowed.
  bool startsRead(Operation *op) const {
    if (!isa<SliceOp, GatherOp>(op))
      return false;
    Value input = op->getOperand(0);
    return weights.contains(input.getDefiningOp()) &&
           (limits.isHuge(sizeOf(input)) ||
            sizeOf(op->getResult(0)) <=
                sizeOf(input) * maxShareOf(input.getDefiningOp()));
  }

  /// Reads that overlap or touch are answered from one box around them. Else
  /// they would multiply with each stencil or layer of sliding windows.
  bool answerFromBox(const Rule &rule, Value tensor, ArrayRef<Read> reads,
                     function_ref<bool(double work)> isBetter) {
    if (reads.empty())
      return false;
    SmallVector<PositionsRef> selections;
    double count = 0;
    for (const Read &read : reads)
      count += countOf(selections.emplace_back(read.at));
    Box box = boxAround(selections);
    double size = countOf(box.shape);
    if (size > count || (size == count && reads.size() == 1) ||
        limits.isHuge(size))
      return false;

    Positions steps = reader.across(box.shape), inBox;
    for (auto [origin, step] : llvm::zip_equal(box.origin, steps))
      inBox.push_back(origin + step);
    inBox = beforeBroadcast(inBox, shapeOf(tensor));
    if (!isBetter(rule.work(inBox)))
      return false;
    Expr elements = reader.reshaped(
        reader.spread(rule.emit(reader, inBox), countersOf(steps)), box.shape);
    for (const Read &read : reads) {
      Positions at;
      for (auto [position, origin] : llvm::zip_equal(read.at, box.origin))
        at.push_back(position - origin);
      reader.answer(read,
                    reader.readWhole(elements, beforeBroadcast(at, box.shape)));
    }
    return true;
  }

  void visit(Operation *op) {
    std::unique_ptr<Rule> rule = ruleFor(op);
    if (!rule)
      return;
    reader.builder.setLoc(op->getLoc());
    Value result = op->getResult(0);
    Positions whole = everywhere(shapeOf(result));
    Storage storage = rule->storage();
    bool isHuge = limits.isHuge(sizeOf(result));
    // Each consumer would compute such a tensor for itself anyway.
    bool streams = isHuge && storage != Storage::Stores && !isStored(result);
    bool rewrites =
        storage == Storage::FusesIfRewritten && (streams || !isHuge);
    double wholeWork = rewrites ? rule->work(whole) : rule->wholeWork();

    std::vector<Read> reads = reader.takeReadsOf(result);
    double work = 0;
    for (const Read &read : reads)
      work += rule->work(read.at);
    auto saves = [&](double remaining) {
      return result.use_empty() && remaining <= wholeWork * maxShareOf(op);
    };
    auto isBetter = [&](double boxWork) {
      return boxWork <= work && (streams || saves(boxWork));
    };
    if (answerFromBox(*rule, result, reads, isBetter))
      reads.clear();

    bool areFew =
        reads.size() <=
        (limits.isHuge(weights.lookup(op)) ? kMaxHugeCopies : kMaxCopies);
    for (const Read &read : reads) {
      bool narrows = areFew && (saves(work) ||
                                (streams && rule->work(read.at) <= wholeWork));
      reader.answer(read, narrows ? rule->emit(reader, read.at)
                                  : reader.readWhole(result, read.at));
    }

    if (!result.use_empty() && (rewrites || startsRead(op))) {
      Expr elements =
          reader.spread(rule->emit(reader, whole), countersOf(whole));
      result.replaceAllUsesWith(reader.reshaped(elements, shapeOf(result)));
    }
    if (result.use_empty())
      op->erase();
  }

  /// Moves each emitted op that is needed in front of its first user.
  void placeEmittedOps() {
    auto isPlaced = [&](Value v) { return v.getParentBlock() != &emitted; };
    // `inputsOf` would miss what a body captures from the detached block.
    for (Operation &op : block)
      op.walk([&](Operation *user) {
        for (Operation *needed : ancestorsOf(user->getOperands(), isPlaced))
          needed->moveBefore(&op);
      });
  }

  Block &block;
  double smallest;
  Limits limits;
  Block emitted;
  Reader reader;
  /// Only for the ops that are worth narrowing.
  DenseMap<Operation *, double> weights;
};

} // namespace
} // namespace regions

namespace {

struct NarrowOps : impl::NarrowOpsBase<NarrowOps> {
  using NarrowOpsBase::NarrowOpsBase;

  void runOnOperation() override {
    bool changed = false;
    try {
      getOperation().walk([&](Block *block) {
        changed |= regions::Narrower(*block, smallest, {double(huge)}).run();
      });
    } catch (const Error &error) {
      getOperation().emitError(error.what());
      return signalPassFailure();
    }
    if (changed)
      simplify(getOperation());
  }
};

} // namespace
} // namespace mlarr
