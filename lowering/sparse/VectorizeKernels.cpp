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
constexpr int64_t kCacheLineBits = 512;
/// Gathers keep the hardware from fetching the entries far enough ahead.
constexpr int64_t kEntriesAhead = 256;

ValueRange subscriptsOf(Operation *op) {
  if (auto load = dyn_cast<memref::LoadOp>(op))
    return load.getIndices();
  if (auto hint = dyn_cast<memref::PrefetchOp>(op))
    return hint.getIndices();
  auto store = dyn_cast<memref::StoreOp>(op);
  return store ? store.getIndices() : ValueRange();
}

bool runsAlong(Operation *op, Value counter) {
  ValueRange subscripts = subscriptsOf(op);
  return llvm::count(subscripts, counter) == 1 && subscripts.back() == counter;
}

/// The read of the loop's coordinates, if `op` reads a vector at them.
memref::LoadOp gathersAt(Operation *op, scf::ForOp loop) {
  auto load = dyn_cast<memref::LoadOp>(op);
  auto read = load && load.getIndices().size() == 1
                  ? indexSource(load.getIndices()[0])
                  : nullptr;
  return read && runsAlong(read, loop.getInductionVar()) ? read : nullptr;
}

/// Whether what is loaded along the counter only enters sums, products and
/// stores, and so decides no branch. In a sum it may also address a read.
bool staysData(Value value, scf::ForOp loop, DenseSet<Value> &seen) {
  if (!seen.insert(value).second)
    return true;
  return llvm::all_of(value.getUses(), [&](OpOperand &use) {
    Operation *user = use.getOwner();
    if (isa<arith::AddFOp, arith::MulFOp, arith::ExtFOp, arith::AddIOp,
            arith::MulIOp>(user))
      return staysData(user->getResult(0), loop, seen);
    if (loop.getNumResults() &&
        (isa<arith::ExtUIOp, arith::IndexCastOp>(user) ||
         gathersAt(user, loop)))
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
    this->first = first;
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
    if (memref::LoadOp read = lanes && varies ? gathersAt(op, loop) : nullptr)
      return emitGather(cast<memref::LoadOp>(op), read.getMemref());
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

  /// Separate loads beat the gather instructions of many CPUs.
  void emitGather(memref::LoadOp load, Value coordinates) {
    Value all = e.constant(vectorOf(load.getType(), lanes), 0);
    for (int64_t lane = 0; lane < lanes; ++lane) {
      Val element =
          e.load(load.getMemref(), {loadIndex(coordinates, first + lane)});
      all = e.create<vector::InsertOp>(element.value(), all, lane);
    }
    copies.map(load.getResult(), all);
  }

  void emitPrefetch(memref::PrefetchOp hint) {
    Value row = copies.lookupOrDefault(hint.getIndices()[0]);
    int64_t step =
        kCacheLineBits / hint.getMemRefType().getElementTypeBitWidth();
    for (int64_t lane = 0; lane < lanes; lane += step)
      prefetch(e, hint.getMemref(), {row, first + lane});
  }

  void emitAccess(Operation *op) {
    if (auto hint = dyn_cast<memref::PrefetchOp>(op))
      return emitPrefetch(hint);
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
  Val first, mask;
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

Val sumOfLanes(Val sums) {
  auto order = sums.isFloat() ? arith::FastMathFlags::reassoc
                              : arith::FastMathFlags::none;
  return sums.emitter().emit<vector::ReductionOp>(vector::CombiningKind::ADD,
                                                  sums.value(), order);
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
  loop.getResult(0).replaceAllUsesWith(initial + sumOfLanes(sums[0]));
}

/// Rows are short, so a row's last vector must cost no more than the others. It
/// reads on into the next row, whose coordinates are in range too.
void widenGatheringSum(Emitter &e, scf::ForOp loop, Widener widener,
                       int64_t lanes) {
  Val begin = e(loop.getLowerBound()), end = e(loop.getUpperBound());
  Val stop = end;
  SmallVector<Value> arrays;
  for (auto load : loop.getOps<memref::LoadOp>())
    if (runsAlong(load, loop.getInductionVar())) {
      arrays.push_back(load.getMemref());
      stop =
          min(stop, begin + roundDown(e.dim(arrays.back(), 0) - begin, lanes));
    }
  Val initial = e(loop.getInitArgs()[0]);
  Val zeros = e.constant(vectorOf(initial.type(), lanes), 0);
  Val sums = e.loop(begin, stop, lanes, zeros, [&](Val first, Vals sum) {
    for (Value array : arrays)
      prefetch(e, array, (first + kEntriesAhead).value());
    Val terms = widener.emit(first, lanes, {}, zeros)[0];
    return Vals{sum[0] + select(e.firstLanes(end - first, lanes), terms, 0)};
  })[0];
  loop.getResult(0).replaceAllUsesWith(
      e.loop(stop, end, 1, initial + sumOfLanes(sums), [&](Val at, Vals sum) {
        return widener.emit(at, 1, {}, sum);
      })[0]);
}

/// Whether the loop was replaced.
bool vectorize(scf::ForOp loop, int64_t f32Lanes, int64_t registers) {
  if (!loop->hasAttr(kDerivedAttr) || (loop.getNumResults() && !isSum(loop)))
    return false;
  DenseSet<Value> varying = varyingValues(loop);
  if (varying.empty())
    return false;
  bool gathers = llvm::any_of(*loop.getBody(), [&](Operation &op) {
    return bool(gathersAt(&op, loop));
  });
  int64_t bits = 32;
  for (Value value : varying)
    if (Type type = value.getType();
        gathers ? type == loop.getResult(0).getType() : !type.isIndex())
      bits = std::max<int64_t>(bits, type.getIntOrFloatBitWidth());
  int64_t lanes = std::max<int64_t>(f32Lanes * 32 / bits, 2);
  OpBuilder builder(loop);
  Emitter e(builder, loop.getLoc());
  if (gathers)
    widenGatheringSum(e, loop, {e, loop, varying}, lanes);
  else if (loop.getNumResults())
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
