// Ops are planned from last to first. When a tensor's turn comes, every demand
// for its elements is known, so it is decided once and for all its readers.

#include "lowering/linalg/fusion/Plan.h"

#include "lowering/linalg/NestBuilder.h"
#include "lowering/support/Huge.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace mlarr::fusion {
namespace {

/// The bounds of one nest.
constexpr int kMaxSize = 512, kMaxReads = 48;
constexpr size_t kMaxResults = 8;
/// Up to this much work, on up to this many whole tensors, is done again rather
/// than stored.
constexpr int kCheapCost = 6, kCheapStreams = 2;
/// Work as slow as a division is not repeated this often.
constexpr int kDivisionCost = 4;
constexpr double kOftenRepeated = 64;
/// Padding is cheaper to repeat than to store, for as many taps as are written
/// out.
constexpr double kMaxShareOfRows = 9;
/// Dividing to find positions pays only where few elements are needed.
constexpr double kMaxShareToDivide = 0.125;
/// A huge tensor is computed up to this many times, in nests that may exceed
/// their bounds by this factor, rather than stored.
constexpr double kMaxHugeShare = 256;
constexpr int kHugeNestFactor = 8;

using Demands = SmallVector<Demand *, 2>;

/// What computing a tensor takes, with the producers that would go along.
struct Effort {
  int cost = 0, streams = 0;

  bool isCheap() const {
    return cost <= kCheapCost && streams <= kCheapStreams;
  }
  bool isTrivial() const { return cost == 0 && streams <= 1; }
};

Operation *earlier(Operation *a, Operation *b) {
  return !a || (b && b->isBeforeInBlock(a)) ? b : a;
}

Nest &nestOf(Demand &demand) {
  while (demand.nest->successor)
    demand.nest = demand.nest->successor;
  return *demand.nest;
}

Operation *placeOf(const Nest &nest) { return nest.anchor->op; }

bool isContraction(const Nest &nest) {
  return placeOf(nest)->hasAttr(kContractionAttr);
}

bool isHuge(const Body &body) {
  auto type = cast<ShapedType>(body.op.getResult(0).getType());
  return type.hasStaticShape() && type.getNumElements() >= kHugeElements;
}

bool needsDivision(const Body &body, const Access &access) {
  auto isJoined = [](const AxisGroup &group) { return group.axes.size() > 1; };
  if (llvm::none_of(access, isJoined))
    return false;
  for (const AxisGroup &group : access)
    if (isJoined(group) && llvm::any_of(body.countedLoops, [&](int loop) {
          return llvm::is_contained(group.axes, loop);
        }))
      return true;
  return llvm::any_of(body.reads, [&](const Read &read) {
    return read.map && !accessThrough(access, read.map);
  });
}

/// A product reads its operands through strides. Those of batch axes may be 0.
bool foldsIntoContraction(const Body &body, const Access &access,
                          const Nest &nest) {
  if (!body.isCopy() || needsDivision(body, access))
    return false;
  int firstMatrixLoop = nest.anchor->extents.size() - 3;
  return llvm::all_of(access, [&](const AxisGroup &group) {
    return body.reads[0].map.isFunctionOfDim(group.axes.front()) ||
           llvm::all_of(group.counters, [&](const Counter &counter) {
             return counter.number < firstMatrixLoop || isUnit(counter.extent);
           });
  });
}

bool canInline(const Body &body, Demand &demand) {
  Nest &nest = nestOf(demand);
  if (isContraction(nest) ? !foldsIntoContraction(body, demand.access, nest)
                          : demand.share > kMaxShareToDivide && !isHuge(body) &&
                                needsDivision(body, demand.access))
    return false;
  bool isFill = body.reads.empty() && body.cost == 0;
  int factor = isHuge(body) ? kHugeNestFactor : 1;
  return isFill ||
         (nest.size + body.size <= kMaxSize * factor &&
          nest.readCount + std::ssize(body.reads) <= kMaxReads * factor);
}

/// Whether the readers would gather the same scattered elements again and
/// again, where a stored copy gives them whole vectors.
bool isTurnedOften(const Body &body, const Demands &demands) {
  constexpr double kMaxShareToTurn = 16;
  if (!body.isCopy() || isHuge(body) || body.extents.empty())
    return false;
  AffineMap map = body.reads[0].map;
  std::optional<unsigned> axis = map.getResultPosition(
      getAffineDimExpr(map.getNumDims() - 1, map.getContext()));
  double share = 0;
  for (Demand *demand : demands)
    share += isContraction(nestOf(*demand)) ? 0 : demand->share;
  return axis && *axis + 1 < map.getNumResults() && share > kMaxShareToTurn &&
         cast<ShapedType>(body.reads[0].tensor.getType()).hasStaticShape();
}

/// What does not change along the innermost loop is computed outside it.
bool repeatsInInnermostLoop(Demand *demand) {
  int innermost = nestOf(*demand).anchor->extents.size() - 1;
  return demand->share >= kOftenRepeated &&
         llvm::any_of(demand->access, [&](const AxisGroup &group) {
           const Counter &last = group.counters.back();
           return last.isLoop() && last.number == innermost;
         });
}

/// Whether the demand's nest visits each element of the tensor, in its shape.
bool visitsInOrder(const Body &body, Demand &demand) {
  const Body &anchor = *nestOf(demand).anchor;
  auto agree = [](OpFoldResult a, OpFoldResult b) {
    return isUnit(a) == isUnit(b);
  };
  return anchor.isMap && llvm::equal(anchor.extents, body.extents, agree) &&
         demand.access == identityAccess(anchor.extents);
}

/// Moves the work of the earlier nest into the later one, if that is allowed.
void tryMerging(Nest &a, Nest &b) {
  auto [first, last] =
      placeOf(a)->isBeforeInBlock(placeOf(b)) ? std::tie(a, b) : std::tie(b, a);
  if (!placeOf(last)->isBeforeInBlock(first.firstReader) ||
      a.size + b.size > kMaxSize || a.readCount + b.readCount > kMaxReads ||
      a.results.size() + b.results.size() > kMaxResults)
    return;
  last.results.append(first.results);
  last.firstReader = earlier(last.firstReader, first.firstReader);
  last.size += first.size;
  last.readCount += first.readCount;
  last.isFused = true;
  first.successor = &last;
}

/// Merges the nests that all need the whole of one tensor.
void mergeSiblings(const Body &body, const Demands &demands) {
  Demand *previous = nullptr;
  for (Demand *demand : demands) {
    if (!visitsInOrder(body, *demand))
      continue;
    if (previous && &nestOf(*previous) != &nestOf(*demand))
      tryMerging(nestOf(*previous), nestOf(*demand));
    previous = demand;
  }
}

/// Keeps one of the demands that a nest has for the same element.
void unite(Demands &demands) {
  llvm::SmallDenseMap<Nest *, Demands> byNest;
  llvm::erase_if(demands, [&](Demand *demand) {
    Demands &known = byNest[&nestOf(*demand)];
    for (Demand *other : known)
      if (other->access == demand->access) {
        demand->same = other;
        --demand->nest->readCount;
        return true;
      }
    known.push_back(demand);
    return false;
  });
}

class Planner {
public:
  Plan run(Block &block) && {
    for (Operation &op : llvm::make_early_inc_range(block))
      survey(op);
    for (Operation &op : block)
      if (const Body *body = bodyOf(&op); body && body->isMap)
        efforts[&op] = estimateEffort(*body);
    for (Operation &op : llvm::reverse(block))
      if (const Body *body = bodyOf(&op))
        body->isMap ? planMap(*body) : startNest(*body, nullptr);
    return std::move(plan);
  }

private:
  const Body *bodyOf(Operation *op) const {
    auto found = plan.bodies.find(op);
    return found == plan.bodies.end() ? nullptr : found->second.get();
  }

  static Value stripViews(Value tensor) {
    while (auto view = tensor.getDefiningOp<tensor::ReshapeOp>())
      tensor = view.getSource();
    return tensor;
  }

  /// Records that `reader` needs the tensor in memory, as do its views.
  void pin(Value tensor, Operation *reader) {
    while (auto view = tensor.getDefiningOp<tensor::ReshapeOp>()) {
      tensor = view.getSource();
      if (view->getBlock() == reader->getBlock())
        reader = view;
    }
    if (Operation *op = tensor.getDefiningOp(); bodyOf(op))
      pins[op] = earlier(pins.lookup(op), reader);
  }

  void survey(Operation &op) {
    if (auto generic = dyn_cast<linalg::GenericOp>(op))
      if (std::unique_ptr<Body> body = Body::describe(generic)) {
        for (Value initial : generic.getOutputs())
          pin(initial, &op);
        plan.bodies[&op] = std::move(body);
        return;
      }
    if (!isa<tensor::ReshapeOp>(op))
      op.walk([&](Operation *inner) {
        for (Value operand : inner->getOperands())
          pin(operand, &op);
      });
  }

  /// A producer that is costly and shared will most likely be stored.
  Effort estimateEffort(const Body &body) const {
    Effort total{body.cost, 0};
    for (const Read &read : body.reads) {
      Operation *producer = stripViews(read.tensor).getDefiningOp();
      Effort effort{0, 1};
      auto found = efforts.find(producer);
      if (found != efforts.end() && !pins.contains(producer) &&
          (found->second.isCheap() ||
           (producer->hasOneUse() && read.share <= 1)))
        effort = found->second;
      total.cost = std::min(total.cost + effort.cost, kMaxSize);
      if (read.share <= 1)
        total.streams = std::min(total.streams + effort.streams, kMaxReads);
    }
    return total;
  }

  Demand &addDemand(Value tensor, Access access, Nest &nest, double share) {
    Demand &demand =
        plan.demands.emplace_back(tensor, std::move(access), &nest, share);
    Value source = stripViews(tensor);
    const Body *producer = bodyOf(source.getDefiningOp());
    if (!producer || !producer->isMap) {
      if (!storedReads.insert({&nest, tensor}).second)
        --nest.readCount;
      return demand;
    }
    if (source != tensor) {
      demand.tensor = source;
      demand.access = accessThroughReshape(demand.access, producer->extents);
      // The producer may move past the view, so the nest makes its own.
      nest.isFused = true;
    }
    pending[producer].push_back(&demand);
    return demand;
  }

  /// Meets the demand by computing `body`, which makes demands in turn.
  void expand(const Body &body, Demand &demand) {
    Nest &nest = nestOf(demand);
    nest.isFused |= &body != nest.anchor;
    nest.size += body.size;
    nest.readCount += std::ssize(body.reads) - 1;
    demand.body = &body;
    demand.divides = needsDivision(body, demand.access);

    int positionCount = 0;
    auto computedAccess = [&](ArrayRef<OpFoldResult> sizes) {
      Access access;
      for (int axis : llvm::seq<int>(sizes.size()))
        if (Counter counter{&demand, positionCount++, sizes[axis]};
            !isUnit(sizes[axis]))
          access.push_back({{axis}, {counter}});
      return access;
    };
    Access own = demand.divides ? computedAccess(body.extents) : demand.access;
    for (const Read &read : body.reads)
      demand.operands.push_back(
          &addDemand(read.tensor,
                     read.map ? *accessThrough(own, read.map)
                              : computedAccess(knownSizesOf(read.tensor)),
                     nest, demand.share * read.share));
  }

  void startNest(const Body &body, Operation *firstReader) {
    plan.nests.push_back({.anchor = &body, .firstReader = firstReader});
    Nest &nest = plan.nests.back();
    // A product's maps name its loops even where they have one iteration.
    Access access = identityAccess(body.extents, isContraction(nest));
    plan.demands.push_back({body.op.getResult(0), access, &nest, 1});
    nest.results.push_back(&plan.demands.back());
    expand(body, plan.demands.back());
  }

  void planMap(const Body &body) {
    Demands demands = std::move(pending[&body]);
    Operation *pinnedBy = pins.lookup(body.op);
    Effort effort = efforts.lookup(body.op);
    if (!effort.isTrivial())
      mergeSiblings(body, demands);
    unite(demands);

    double share = 0;
    for (Demand *demand : demands)
      share += demand->share;
    auto fits = [&](Demand *demand) { return canInline(body, *demand); };
    bool isCheap =
        effort.isCheap() && (effort.cost < kDivisionCost || isHuge(body) ||
                             llvm::none_of(demands, repeatsInInnermostLoop));
    bool isWorthInlining = body.isCopy() || isCheap ||
                           (body.choosesRows && share <= kMaxShareOfRows) ||
                           share <= (isHuge(body) ? kMaxHugeShare : 1 + 1e-9);
    if (!isTurnedOften(body, demands) &&
        (effort.isTrivial() ||
         (!pinnedBy && isWorthInlining && llvm::all_of(demands, fits))))
      llvm::erase_if(demands, [&](Demand *demand) {
        if (fits(demand))
          expand(body, *demand);
        return demand->body;
      });
    if (pinnedBy || !demands.empty())
      store(body, demands, pinnedBy);
  }

  /// The first nest that needs the tensor stores it on the way, if it can.
  void store(const Body &body, const Demands &demands, Operation *pinnedBy) {
    auto placeOfDemand = [](Demand *d) { return placeOf(nestOf(*d)); };
    Demand *first = nullptr;
    for (Demand *demand : demands)
      if (!first ||
          placeOfDemand(demand)->isBeforeInBlock(placeOfDemand(first)))
        first = demand;
    Operation *nextReader = pinnedBy;
    for (Demand *demand : demands)
      if (demand != first)
        nextReader = earlier(nextReader, placeOfDemand(demand));
    if (!first)
      return startNest(body, nextReader);

    Nest &host = nestOf(*first);
    if (!nextReader || !placeOf(host)->isBeforeInBlock(nextReader) ||
        host.results.size() == kMaxResults || !visitsInOrder(body, *first) ||
        !canInline(body, *first))
      return startNest(body, earlier(nextReader, placeOf(host)));
    host.results.push_back(first);
    host.firstReader = earlier(host.firstReader, nextReader);
    expand(body, *first);
  }

  Plan plan;
  /// For each generic that must be stored, the first op that needs it so.
  DenseMap<Operation *, Operation *> pins;
  DenseMap<Operation *, Effort> efforts;
  DenseMap<const Body *, Demands> pending;
  DenseSet<std::pair<Nest *, Value>> storedReads;
};

} // namespace

Plan planFusion(Block &block) { return Planner().run(block); }

} // namespace mlarr::fusion
