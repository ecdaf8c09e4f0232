#include "lowering/cpu/generics/Accumulator.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace mlarr {
namespace {

Val isNan(Val x) { return x != x; }

Vals converted(ArrayRef<Val> values, Type element) {
  return llvm::map_to_vector(values, [&](Val v) { return v.to(element); });
}

/// Applies the body's own op, possibly in a wider type. In float64, a float32
/// sum is all but exact, so it hardly depends on the order either.
class Plain : public Accumulator {
public:
  Plain(Operation *combiner, ArrayRef<Val> identities, Type wide)
      : Accumulator(converted(identities, wide)), name(combiner->getName()),
        narrow(identities[0].type()) {}

  Vals add(Vals state, Vals elements, Val) const override {
    return merge(state, converted(elements, state[0].elementType()));
  }
  Vals merge(Vals a, Vals b) const override {
    Emitter &e = a[0].emitter();
    for (auto [x, y] : llvm::zip_equal(a, b))
      x = e(e.builder.create(OperationState(e.loc, name, {x, y}, x.type()))
                ->getResult(0));
    return a;
  }
  Vals finish(Vals state) const override { return converted(state, narrow); }

private:
  OperationName name;
  Type narrow;
};

/// A float64 sum with a second float64 for its rounding errors.
class CompensatedSum : public Accumulator {
public:
  explicit CompensatedSum(Val zero) : Accumulator({zero, zero}) {}

  Vals add(Vals state, Vals elements, Val) const override {
    // Knuth's two-sum gives the exact error of an addition without a branch.
    Val element = elements[0], sum = state[0] + element;
    Val absorbed = sum - state[0];
    Val lostOfState = state[0] - (sum - absorbed);
    Val lostOfElement = element - absorbed;
    return {sum, state[1] + (lostOfState + lostOfElement)};
  }
  Vals merge(Vals a, Vals b) const override {
    return add({a[0], a[1] + b[1]}, {b[0]}, Val());
  }
  Vals finish(Vals state) const override {
    // An infinite sum leaves NaN as its error.
    return {select(isNan(state[1]), state[0], state[0] + state[1])};
  }
};

/// `maximumf` and `minimumf` without their costly ordering of signed zeros.
class FloatExtreme : public Accumulator {
public:
  FloatExtreme(Val identity, bool isMax)
      : Accumulator({identity}), isMax(isMax) {}

  Vals add(Vals state, Vals elements, Val) const override {
    return merge(state, elements);
  }
  Vals merge(Vals a, Vals b) const override {
    Val extreme = select(isMax ? b[0] > a[0] : b[0] < a[0], b[0], a[0]);
    return {select(isNan(b[0]), b[0], extreme)};
  }

private:
  bool isMax;
};

/// The extreme and its first position. NaN beats every number.
class ArgExtreme : public Accumulator {
public:
  ArgExtreme(ArrayRef<Val> identities, StringRef kind)
      : Accumulator({identities[0], firstPosition(identities[0])}),
        positionType(identities[1].type()), isUnsigned(kind.starts_with("u")),
        isMax(kind.ends_with("max")) {}

  Vals add(Vals state, Vals elements, Val position) const override {
    return pick(beats(elements[0], state[0]),
                {elements[0], position.to(state[1].elementType())}, state);
  }
  Vals leaveTile(Vals state, Val origin) const override {
    Val start = origin.to(positionType);
    return {state[0], state[1].to(positionType) + start};
  }
  Vals merge(Vals a, Vals b) const override {
    Val better = beats(b[0], a[0]), worse = beats(a[0], b[0]);
    Val earlier = b[1] < a[1];
    return pick(better | (~worse & earlier), b, a);
  }

private:
  /// Positions as wide as the elements can be selected by the same mask.
  static Val firstPosition(Val element) {
    Emitter &e = element.emitter();
    unsigned bits = std::max(element.type().getIntOrFloatBitWidth(), 32u);
    return e.constant(e.builder.getIntegerType(bits), 0);
  }
  Val beats(Val x, Val y) const {
    auto [low, high] = isMax ? std::pair(y, x) : std::pair(x, y);
    if (!x.isFloat())
      return isUnsigned ? lessUnsigned(low, high) : low < high;
    Val betterOrNan = ~(low >= high);
    return betterOrNan & (y == y);
  }
  static Vals pick(Val condition, Vals a, Vals b) {
    return {select(condition, a[0], b[0]), select(condition, a[1], b[1])};
  }

  Type positionType;
  bool isUnsigned, isMax;
};

std::unique_ptr<Accumulator> accumulatorFor(Operation *combiner,
                                            ArrayRef<Val> identities) {
  Val identity = identities[0];
  Type type = identity.type();
  if (isa<arith::AddFOp>(combiner) && type.isF64() && identities.size() == 1)
    return std::make_unique<CompensatedSum>(identity);
  if (isa<arith::AddFOp, arith::MulFOp>(combiner))
    return std::make_unique<Plain>(combiner, identities,
                                   Float64Type::get(type.getContext()));
  if (identities.size() > 1)
    return nullptr;
  if (isa<arith::MaximumFOp, arith::MinimumFOp>(combiner))
    return std::make_unique<FloatExtreme>(identity,
                                          isa<arith::MaximumFOp>(combiner));
  if (isa<arith::AddIOp, arith::MulIOp, arith::AndIOp, arith::OrIOp,
          arith::XOrIOp, arith::MaxSIOp, arith::MinSIOp, arith::MaxUIOp,
          arith::MinUIOp, arith::MaxNumFOp, arith::MinNumFOp>(combiner))
    return std::make_unique<Plain>(combiner, identity, type);
  return nullptr;
}

/// What `combiner` combines with `running`, or null.
Value elementOf(Operation *combiner, Value running) {
  if (combiner && llvm::is_contained(combiner->getOperands(), running))
    for (Value operand : combiner->getOperands())
      if (operand != running && operand.getType() == running.getType())
        return operand;
  return {};
}

} // namespace

std::unique_ptr<Accumulator> Accumulator::create(linalg::GenericOp op,
                                                 ArrayRef<Val> identities) {
  auto kind = op->getAttrOfType<StringAttr>("mlarr.arg_reduce");
  bool findsPosition = kind && identities.size() == 2;
  ValueRange yielded = op.getBody()->getTerminator()->getOperands();
  Operation *first = yielded.front().getDefiningOp();
  SmallVector<Value> elements;
  for (auto [total, running] :
       llvm::zip(yielded.drop_back(findsPosition), op.getRegionOutputArgs())) {
    Operation *combiner = total.getDefiningOp();
    if (!elements.emplace_back(elementOf(combiner, running)) ||
        combiner->getName() != first->getName() ||
        total.getType() != identities[0].type() ||
        !(findsPosition || running.hasOneUse()))
      return nullptr;
  }

  std::unique_ptr<Accumulator> accumulator;
  if (findsPosition)
    accumulator = std::make_unique<ArgExtreme>(identities, kind.getValue());
  else
    accumulator = accumulatorFor(first, identities);
  if (!accumulator)
    return nullptr;
  accumulator->elements = elements;
  accumulator->identities.assign(identities.begin(), identities.end());
  return accumulator;
}

Vals Accumulator::initial(int64_t lanes) const {
  return llvm::map_to_vector(start, [&](Val v) { return v.broadcast(lanes); });
}

} // namespace mlarr
