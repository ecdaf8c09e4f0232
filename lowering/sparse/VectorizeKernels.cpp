// Upstream's `vl` masks every iteration of innermost loops only, which made
// products several times slower than scalar code.

#include "lowering/sparse/Loops.h"
#include "lowering/sparse/Passes.h"

using namespace mlir;

namespace mlarr {

#define GEN_PASS_DEF_VECTORIZEKERNELS
#include "lowering/sparse/Passes.h.inc"

namespace sparse {
namespace {

constexpr unsigned kMostLanes = 64, kMostRegisters = 32;

ValueRange subscriptsOf(Operation *op) {
  if (auto load = dyn_cast<memref::LoadOp>(op))
    return load.getIndices();
  auto store = dyn_cast<memref::StoreOp>(op);
  return store ? store.getIndices() : ValueRange();
}

bool runsAlong(Operation *op, Value counter) {
  ValueRange subscripts = subscriptsOf(op);
  return llvm::count(subscripts, counter) == 1 && subscripts.back() == counter;
}

/// Whether what is loaded along the counter only enters sums, products and
/// stores, and so decides no address and no branch.
bool staysData(Value value, scf::ForOp loop, DenseSet<Value> &seen) {
  if (!seen.insert(value).second)
    return true;
  return llvm::all_of(value.getUses(), [&](OpOperand &use) {
    Operation *user = use.getOwner();
    if (isa<arith::AddFOp, arith::MulFOp, arith::ExtFOp, arith::AddIOp,
            arith::MulIOp>(user))
      return staysData(user->getResult(0), loop, seen);
    if (isa<memref::StoreOp>(user))
      return use.getOperandNumber() == 0;
    if (user == loop.getBody()->getTerminator())
      return true;
    bool isYield = isa<scf::YieldOp>(user);
    auto inner = dyn_cast<scf::ForOp>(isYield ? user->getParentOp() : user);
    return inner && inner.getNumResults() == 1 && !value.getType().isIndex() &&
           staysData(inner.getRegionIterArg(0), loop, seen) &&
           staysData(inner.getResult(0), loop, seen);
  });
}

/// The values that differ between lanes; none if the loop must stay scalar.
DenseSet<Value> varyingValues(scf::ForOp loop) {
  DenseSet<Value> varying;
  Value counter = loop.getInductionVar();
  bool fits = isConstantIntValue(loop.getStep(), 1);
  for (Operation *user : counter.getUsers())
    fits = fits && runsAlong(user, counter) &&
           (!user->getNumResults() ||
            staysData(user->getResult(0), loop, varying));
  loop.walk([&](memref::StoreOp store) { fits &= runsAlong(store, counter); });
  return fits ? varying : DenseSet<Value>();
}

/// Whether the loop adds a term to the one number that it carries.
bool isSum(scf::ForOp loop) {
  if (loop.getNumResults() != 1 || !loop.getRegionIterArg(0).hasOneUse())
    return false;
  Operation *last = loop.getYieldedValues()[0].getDefiningOp();
  return last == *loop.getRegionIterArg(0).user_begin() &&
         isa<arith::AddFOp, arith::AddIOp>(last) &&
         loop.getOps<scf::ForOp>().empty();
}

class Widener {
public:
  Widener(Emitter &e, scf::ForOp loop, const DenseSet<Value> &varying)
      : e(e), loop(loop), varying(varying) {}

  /// Emits the iterations from `first` on as `lanes` lanes, of which a mask may
  /// turn some off. Takes and gives what the loop carries.
  Vals emit(Val first, int64_t lanes, Val mask = {},
            ArrayRef<Val> carried = {}) {
    this->lanes = lanes == 1 ? 0 : lanes;
    this->mask = mask;
    copies.clear();
    copies.map(loop.getInductionVar(), first.value());
    copies.map(loop.getRegionIterArgs(), Emitter::unwrap(carried));
    return emitBody(*loop.getBody());
  }

private:
  Val wide(Value original) {
    return e(copies.lookupOrDefault(original)).broadcast(lanes);
  }

  Vals emitBody(Block &block) {
    for (Operation &op : block.without_terminator())
      emitOp(&op);
    return llvm::map_to_vector(block.getTerminator()->getOperands(),
                               [&](Value value) { return wide(value); });
  }

  void emitOp(Operation *op) {
    bool varies = op->getNumResults() && varying.contains(op->getResult(0));
    if (lanes && runsAlong(op, loop.getInductionVar()))
      return emitAccess(op);
    if (!lanes || (!varies && !op->getNumRegions())) {
      e.builder.clone(*op, copies);
      return;
    }
    // Loops and branches keep their scalar control, around wide bodies.
    Operation *copy = op->cloneWithoutRegions(copies);
    for (auto [number, operand] : llvm::enumerate(op->getOperands()))
      if (varies && !operand.getType().isIndex())
        copy->setOperand(number, wide(operand));
    e.builder.insert(copy);
    if (varies)
      copy->getResult(0).setType(vectorOf(op->getResult(0).getType(), lanes));
    for (auto [from, to] : llvm::zip(op->getRegions(), copy->getRegions()))
      if (!from.empty())
        emitRegion(from.front(), to, varies);
  }

  void emitRegion(Block &from, Region &to, bool carriesLanes) {
    OpBuilder::InsertionGuard guard(e.builder);
    Block *block = e.builder.createBlock(&to);
    for (BlockArgument argument : from.getArguments()) {
      Type type =
          vectorOf(argument.getType(), varying.contains(argument) ? lanes : 0);
      copies.map(argument, block->addArgument(type, e.loc));
    }
    for (Operation &op : from.without_terminator())
      emitOp(&op);
    if (carriesLanes)
      e.create<scf::YieldOp>(wide(from.getTerminator()->getOperand(0)).value());
    else
      e.builder.clone(*from.getTerminator(), copies);
  }

  void emitAccess(Operation *op) {
    SmallVector<Operand> at;
    for (Value subscript : subscriptsOf(op))
      at.push_back(e(copies.lookupOrDefault(subscript)));
    if (auto load = dyn_cast<memref::LoadOp>(op)) {
      Val value = mask.value() ? e.loadMasked(load.getMemref(), at, mask)
                               : e.loadVector(load.getMemref(), at, lanes);
      return copies.map(load.getResult(), value.value());
    }
    auto store = cast<memref::StoreOp>(op);
    Val value = wide(store.getValueToStore());
    mask.value() ? e.storeMasked(value, store.getMemref(), at, mask)
                 : e.store(value, store.getMemref(), at);
  }

  Emitter &e;
  scf::ForOp loop;
  const DenseSet<Value> &varying;
  IRMapping copies;
  int64_t lanes = 0;
  Val mask;
};

bool isShorterThan(Val begin, Val end, int64_t width) {
  std::optional<int64_t> length = (end - begin).constant();
  return length && *length < width;
}

void widenMap(Emitter &e, scf::ForOp loop, Widener widener, int64_t lanes,
              int64_t registers) {
  // Masked stores are slow, which matters if there is one for each entry.
  bool scatters = false;
  loop.walk(
      [&](memref::StoreOp store) { scatters |= store->getParentOp() != loop; });
  SmallVector<int64_t> widths{registers * lanes, 2 * lanes};
  if (scatters)
    widths = {std::min<int64_t>(registers, 4) * lanes, 2 * lanes, lanes, 2, 1};
  Val begin = e(loop.getLowerBound()), end = e(loop.getUpperBound());
  int64_t previous = INT64_MAX;
  for (int64_t width : widths) {
    if (width >= previous || width > registers * lanes ||
        isShorterThan(begin, end, width))
      continue;
    Val stop = begin + roundDown(end - begin, width);
    e.loop(begin, stop, width, [&](Val first) { widener.emit(first, width); });
    begin = stop;
    previous = width;
  }
  if (!scatters && !isShorterThan(begin, end, 1))
    e.loop(begin, end, lanes, [&](Val first) {
      widener.emit(first, lanes, e.firstLanes(end - first, lanes));
    });
}

void widenSum(Emitter &e, scf::ForOp loop, Widener widener, int64_t lanes) {
  Val begin = e(loop.getLowerBound()), end = e(loop.getUpperBound());
  Val initial = e(loop.getInitArgs()[0]);
  Val stop = begin + roundDown(end - begin, lanes);
  Vals sums = e.loop(
      begin, stop, lanes, e.constant(vectorOf(initial.type(), lanes), 0),
      [&](Val first, Vals sum) { return widener.emit(first, lanes, {}, sum); });
  sums = e.loop(stop, end, lanes, sums, [&](Val first, Vals sum) {
    Val mask = e.firstLanes(end - first, lanes);
    return Vals{select(mask, widener.emit(first, lanes, mask, sum)[0], sum[0])};
  });
  auto order = initial.isFloat() ? arith::FastMathFlags::reassoc
                                 : arith::FastMathFlags::none;
  Val total = e.emit<vector::ReductionOp>(vector::CombiningKind::ADD,
                                          sums[0].value(), order);
  loop.getResult(0).replaceAllUsesWith(initial + total);
}

/// Whether the loop was replaced.
bool vectorize(scf::ForOp loop, int64_t f32Lanes, int64_t registers) {
  if (!loop->hasAttr(kDerivedAttr) || (loop.getNumResults() && !isSum(loop)))
    return false;
  DenseSet<Value> varying = varyingValues(loop);
  if (varying.empty())
    return false;
  int64_t bits = 32;
  for (Value value : varying)
    bits = std::max<int64_t>(bits, value.getType().getIntOrFloatBitWidth());
  int64_t lanes = std::max<int64_t>(f32Lanes * 32 / bits, 2);
  OpBuilder builder(loop);
  Emitter e(builder, loop.getLoc());
  if (loop.getNumResults())
    widenSum(e, loop, {e, loop, varying},
             lanes * std::min<int64_t>(registers, 2));
  else
    widenMap(e, loop, {e, loop, varying}, lanes, registers);
  loop.erase();
  return true;
}

struct VectorizeKernelsPass : impl::VectorizeKernelsBase<VectorizeKernelsPass> {
  using Base::Base;

  void runOnOperation() override {
    if (lanes > kMostLanes || registers < 1 || registers > kMostRegisters) {
      getOperation().emitError()
          << "needs a vector-length of at most " << kMostLanes << " and 1 to "
          << kMostRegisters << " registers, got " << lanes.getValue() << " and "
          << registers.getValue();
      return signalPassFailure();
    }
    if (lanes > 1)
      getOperation().walk<WalkOrder::PreOrder>([&](scf::ForOp loop) {
        return vectorize(loop, lanes, registers) ? WalkResult::skip()
                                                 : WalkResult::advance();
      });
  }
};

} // namespace
} // namespace sparse
} // namespace mlarr
