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

/// Integers in the order of floats, with NaN beyond the end that is sought.
/// Their maximum is one quick instruction, where that of floats needs a
/// comparison and a selection to keep NaN, and each step would wait for both.
struct OrderKeys {
  Val encode(Val x) const {
    if (!x.isFloat())
      return x;
    unsigned bits = x.elementType().getIntOrFloatBitWidth();
    Val key = mirror(x.bitcast(x.emitter().builder.getIntegerType(bits)));
    return select(isNan(x), isMax ? llvm::maxIntN(bits) : llvm::minIntN(bits),
                  key);
  }
  Val decode(Val key) const {
    return isa<FloatType>(element) ? mirror(key).bitcast(element) : key;
  }
  static Val mirror(Val pattern) {
    int64_t bits = pattern.elementType().getIntOrFloatBitWidth();
    return pattern ^ ((pattern >> (bits - 1)) & llvm::maxIntN(bits));
  }

  Type element;
  bool isMax;
};

class FloatExtreme : public Accumulator {
public:
  FloatExtreme(Val identity, OrderKeys keys)
      : Accumulator({keys.encode(identity)}), keys(keys) {}

  Vals add(Vals state, Vals elements, Val) const override {
    return merge(state, {keys.encode(elements[0])});
  }
  Vals merge(Vals a, Vals b) const override {
    return {keys.isMax ? max(a[0], b[0]) : min(a[0], b[0])};
  }
  Vals finish(Vals state) const override { return {keys.decode(state[0])}; }

private:
  OrderKeys keys;
};

/// The extreme and its first position. NaN beats every number.
class ArgExtreme : public Accumulator {
public:
  ArgExtreme(ArrayRef<Val> identities, OrderKeys keys, bool isUnsigned)
      : Accumulator({keys.encode(identities[0]), firstPosition(identities[0])}),
        positionType(identities[1].type()), keys(keys), isUnsigned(isUnsigned) {
  }

  Vals add(Vals state, Vals elements, Val position) const override {
    // The two zeros tie.
    Val x = elements[0];
    Val key = keys.encode(x.isFloat() ? select(x == 0, 0, x) : x);
    return pick(beats(key, state[0]),
                {key, position.to(state[1].elementType())}, state);
  }
  Vals leaveTile(Vals state, Val origin) const override {
    Val start = origin.to(positionType);
    return {state[0], state[1].to(positionType) + start};
  }
  Vals merge(Vals a, Vals b) const override {
    return pick(beats(b[0], a[0]) | ((b[0] == a[0]) & (b[1] < a[1])), b, a);
  }
  Vals finish(Vals state) const override {
    return {keys.decode(state[0]), state[1]};
  }

private:
  /// Positions as wide as the elements can be selected by the same mask.
  static Val firstPosition(Val element) {
    Emitter &e = element.emitter();
    unsigned bits = std::max(element.type().getIntOrFloatBitWidth(), 32u);
    return e.constant(e.builder.getIntegerType(bits), 0);
  }
  Val beats(Val x, Val y) const {
    auto [low, high] = keys.isMax ? std::pair(y, x) : std::pair(x, y);
    return isUnsigned ? lessUnsigned(low, high) : low < high;
  }
  static Vals pick(Val condition, Vals a, Vals b) {
    return {select(condition, a[0], b[0]), select(condition, a[1], b[1])};
  }

  Type positionType;
  OrderKeys keys;
  bool isUnsigned;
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
    return std::make_unique<FloatExtreme>(
        identity, OrderKeys{type, isa<arith::MaximumFOp>(combiner)});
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
    accumulator = std::make_unique<ArgExtreme>(
        identities,
        OrderKeys{identities[0].type(), kind.getValue().ends_with("max")},
        kind.getValue().starts_with("u"));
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
