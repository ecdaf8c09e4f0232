#include "lowering/linalg/random/Generator.h"

#include "lowering/support/Philox.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

#include <numbers>

using namespace mlir;

namespace mlarr::sampling {
namespace {

Val rotateLeft(Val x, int count) {
  Val wrapped = shiftRightUnsigned(x, 64 - count);
  return (x << count) | wrapped;
}

} // namespace

Val exp(Val x) { return x.emitter().emit<math::ExpOp>(x); }
Val expm1(Val x) { return x.emitter().emit<math::ExpM1Op>(x); }
Val log(Val x) { return x.emitter().emit<math::LogOp>(x); }
Val log1p(Val x) { return x.emitter().emit<math::Log1pOp>(x); }
Val sqrt(Val x) { return x.emitter().emit<math::SqrtOp>(x); }
Val floor(Val x) { return x.emitter().emit<math::FloorOp>(x); }

Vals repeat(ArrayRef<Val> initial, function_ref<Pass(Vals)> body) {
  Emitter &e = initial[0].emitter();
  SmallVector<Value> values = Emitter::unwrap(initial);
  auto loop = e.create<scf::WhileOp>(
      TypeRange(ValueRange(values)), values,
      [&](OpBuilder &, Location, ValueRange state) {
        Pass pass = body(e.wrap(state));
        e.create<scf::ConditionOp>(pass.again, Emitter::unwrap(pass.state));
      },
      [&](OpBuilder &, Location, ValueRange state) {
        e.create<scf::YieldOp>(state);
      });
  return e.wrap(loop.getResults());
}

Generator::Generator(Val position, Val stream, Val seed) {
  std::array words = philox(position, stream, seed,
                            [](Val x) { return shiftRightUnsigned(x, 32); });
  first = words[0] | (words[1] << 32);
  // A state of zero would stay zero.
  second = words[2] | (words[3] << 32) | 1;
}

Val Generator::bits() {
  Val result = rotateLeft(first + second, 17) + first;
  Val mixed = first ^ second;
  first = rotateLeft(first, 49) ^ mixed;
  first = first ^ (mixed << 21);
  second = rotateLeft(mixed, 28);
  return result;
}

Val Generator::uniform() {
  Val steps = shiftRightUnsigned(bits(), 1) | 1;
  return steps.to(steps.emitter().builder.getF64Type()) * 0x1p-63;
}

Val Generator::normal() {
  Val radius = sqrt(-2 * log(uniform()));
  return radius *
         radius.emitter().emit<math::CosOp>(std::numbers::pi * uniform());
}

Vals Generator::repeat(ArrayRef<Val> initial, function_ref<Pass(Vals)> body) {
  auto withGenerator = [&](Vals state) {
    state.append({first, second});
    return state;
  };
  auto takeGenerator = [&](Vals state) {
    second = state.pop_back_val();
    first = state.pop_back_val();
    return state;
  };
  return takeGenerator(
      sampling::repeat(withGenerator(Vals(initial)), [&](Vals state) {
        Pass pass = body(takeGenerator(state));
        return Pass{pass.again, withGenerator(pass.state)};
      }));
}

Val Generator::finishWith(Val condition, function_ref<Val(Generator)> then,
                          function_ref<Val(Generator)> otherwise) const {
  return condition.emitter().choose(
      condition, [&] { return Vals{then(*this)}; },
      [&] { return Vals{otherwise(*this)}; })[0];
}

} // namespace mlarr::sampling
