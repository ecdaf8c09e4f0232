#include "lowering/support/Emitter.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace mlarr {
namespace {

using arith::CmpFPredicate;
using arith::CmpIPredicate;

/// Gives both operands one type.
std::pair<Val, Val> unify(Operand a, Operand b) {
  const Val *model = a.val();
  if (!model || (b.val() && b.val()->lanes() > model->lanes()))
    model = b.val();
  Emitter &e = model->emitter();
  return {a.as(e, model->type()), b.as(e, model->type())};
}

template <typename IntOp, typename FloatOp = IntOp>
Val binary(Operand a, Operand b) {
  auto [x, y] = unify(a, b);
  return x.isFloat() ? x.emitter().template emit<FloatOp>(x, y)
                     : x.emitter().template emit<IntOp>(x, y);
}

Val compare(CmpIPredicate forInts, CmpFPredicate forFloats, Operand a,
            Operand b) {
  auto [x, y] = unify(a, b);
  return x.isFloat() ? x.emitter().emit<arith::CmpFOp>(forFloats, x, y)
                     : x.emitter().emit<arith::CmpIOp>(forInts, x, y);
}

template <typename IndexCast, typename Extend, typename ToFloat,
          typename FromFloat>
Val convert(Val x, Type element) {
  Emitter &e = x.emitter();
  Type from = x.elementType(), type = vectorOf(element, x.lanes());
  bool toFloat = isa<FloatType>(element);
  if (from == element)
    return x;
  if (from.isIndex() || element.isIndex()) {
    if (!x.isFloat() && !toFloat)
      return e.emit<IndexCast>(type, x);
    auto step = convert<IndexCast, Extend, ToFloat, FromFloat>;
    return step(step(x, e.builder.getI64Type()), element);
  }
  if (x.isFloat() != toFloat)
    return toFloat ? e.emit<ToFloat>(type, x) : e.emit<FromFloat>(type, x);
  unsigned fromBits = from.getIntOrFloatBitWidth();
  unsigned toBits = element.getIntOrFloatBitWidth();
  if (fromBits == toBits) // f16 and bf16
    return x.to(e.builder.getF32Type()).to(element);
  if (fromBits < toBits)
    return toFloat ? e.emit<arith::ExtFOp>(type, x.value())
                   : e.emit<Extend>(type, x);
  return toFloat ? e.emit<arith::TruncFOp>(type, x.value())
                 : e.emit<arith::TruncIOp>(type, x);
}

} // namespace

Type vectorOf(Type element, int64_t lanes) {
  return lanes ? VectorType::get({lanes}, element) : element;
}

Type Val::elementType() const { return getElementTypeOrSelf(type()); }

bool Val::isFloat() const { return isa<FloatType>(elementType()); }

int64_t Val::lanes() const {
  auto vector = dyn_cast<VectorType>(type());
  return vector ? vector.getNumElements() : 0;
}

std::optional<int64_t> Val::constant() const {
  return getConstantIntValue(ssa);
}

Val Val::to(Type element) const {
  if (elementType().isInteger(1))
    return toUnsigned(element);
  return convert<arith::IndexCastOp, arith::ExtSIOp, arith::SIToFPOp,
                 arith::FPToSIOp>(*this, element);
}

Val Val::toUnsigned(Type element) const {
  return convert<arith::IndexCastUIOp, arith::ExtUIOp, arith::UIToFPOp,
                 arith::FPToUIOp>(*this, element);
}

Val Val::bitcast(Type element) const {
  return owner->emit<arith::BitcastOp>(vectorOf(element, lanes()), ssa);
}

Val Val::broadcast(int64_t count) const {
  if (lanes() || !count)
    return *this;
  return owner->emit<vector::BroadcastOp>(vectorOf(type(), count), ssa);
}

Val Val::lane(int64_t position) const {
  return owner->emit<vector::ExtractOp>(ssa, position);
}

Val Operand::as(Emitter &e, Type type) const {
  auto vector = dyn_cast<VectorType>(type);
  if (val())
    return val()->broadcast(vector ? vector.getNumElements() : 0);
  Type element = getElementTypeOrSelf(type);
  const int64_t *integer = std::get_if<int64_t>(&content);
  TypedAttr attr;
  if (isa<FloatType>(element))
    attr =
        FloatAttr::get(element, integer ? *integer : std::get<double>(content));
  else
    attr = IntegerAttr::get(element, std::get<int64_t>(content));
  if (vector)
    attr = DenseElementsAttr::get(vector, ArrayRef<Attribute>(attr));
  return e(e.create<arith::ConstantOp>(attr));
}

Val operator+(Operand a, Operand b) {
  return binary<arith::AddIOp, arith::AddFOp>(a, b);
}
Val operator-(Operand a, Operand b) {
  return binary<arith::SubIOp, arith::SubFOp>(a, b);
}
Val operator*(Operand a, Operand b) {
  return binary<arith::MulIOp, arith::MulFOp>(a, b);
}
Val operator/(Operand a, Operand b) {
  return binary<arith::DivSIOp, arith::DivFOp>(a, b);
}
Val operator%(Operand a, Operand b) {
  return binary<arith::RemSIOp, arith::RemFOp>(a, b);
}
Val operator&(Operand a, Operand b) { return binary<arith::AndIOp>(a, b); }
Val operator|(Operand a, Operand b) { return binary<arith::OrIOp>(a, b); }
Val operator^(Operand a, Operand b) { return binary<arith::XOrIOp>(a, b); }
Val operator<<(Operand a, Operand b) { return binary<arith::ShLIOp>(a, b); }
Val operator>>(Operand a, Operand b) { return binary<arith::ShRSIOp>(a, b); }
Val operator-(Val a) {
  return a.isFloat() ? a.emitter().emit<arith::NegFOp>(a) : 0 - a;
}
Val operator~(Val a) { return a ^ -1; }

Val operator==(Operand a, Operand b) {
  return compare(CmpIPredicate::eq, CmpFPredicate::OEQ, a, b);
}
Val operator!=(Operand a, Operand b) {
  return compare(CmpIPredicate::ne, CmpFPredicate::UNE, a, b);
}
Val operator<(Operand a, Operand b) {
  return compare(CmpIPredicate::slt, CmpFPredicate::OLT, a, b);
}
Val operator<=(Operand a, Operand b) {
  return compare(CmpIPredicate::sle, CmpFPredicate::OLE, a, b);
}
Val operator>(Operand a, Operand b) {
  return compare(CmpIPredicate::sgt, CmpFPredicate::OGT, a, b);
}
Val operator>=(Operand a, Operand b) {
  return compare(CmpIPredicate::sge, CmpFPredicate::OGE, a, b);
}

Val shiftRightUnsigned(Operand a, Operand b) {
  return binary<arith::ShRUIOp>(a, b);
}
Val lessUnsigned(Operand a, Operand b) {
  return compare(CmpIPredicate::ult, CmpFPredicate::OLT, a, b);
}
Val min(Operand a, Operand b) {
  return binary<arith::MinSIOp, arith::MinimumFOp>(a, b);
}
Val max(Operand a, Operand b) {
  return binary<arith::MaxSIOp, arith::MaximumFOp>(a, b);
}

Val ceilDiv(Operand a, Operand b) {
  auto [x, y] = unify(a, b);
  return binary<arith::DivUIOp>(x + (y - 1), y);
}
Val roundUp(Operand a, Operand multiple) {
  return ceilDiv(a, multiple) * multiple;
}
Val roundDown(Operand a, Operand multiple) {
  return binary<arith::DivUIOp>(a, multiple) * multiple;
}

Val abs(Val a) {
  return a.isFloat() ? a.emitter().emit<math::AbsFOp>(a)
                     : a.emitter().emit<math::AbsIOp>(a);
}

Val select(Val condition, Operand ifTrue, Operand ifFalse) {
  Emitter &e = condition.emitter();
  if (!ifTrue.val() && !ifFalse.val())
    ifTrue = e.index(ifTrue);
  auto [x, y] = unify(ifTrue, ifFalse);
  int64_t lanes = condition.lanes();
  return e.emit<arith::SelectOp>(condition, x.broadcast(lanes),
                                 y.broadcast(lanes));
}

Vals Emitter::wrap(ValueRange values) {
  Vals result;
  for (Value value : values)
    result.emplace_back(*this, value);
  return result;
}

SmallVector<Value> Emitter::unwrap(ArrayRef<Val> values) {
  return SmallVector<Value>(values.begin(), values.end());
}

SmallVector<Value> Emitter::indexValues(Indices indices) {
  SmallVector<Value> result;
  for (Operand position : indices)
    result.push_back(index(position));
  return result;
}

Val Emitter::iota(Type element, int64_t lanes) {
  SmallVector<Attribute> positions;
  for (int64_t i = 0; i < lanes; ++i)
    positions.push_back(IntegerAttr::get(element, i));
  auto type = VectorType::get({lanes}, element);
  return (*this)(
      create<arith::ConstantOp>(DenseElementsAttr::get(type, positions)));
}

Val Emitter::firstLanes(Operand count, int64_t lanes) {
  // Clamping first lets the comparison use 32-bit lanes.
  Type i32 = builder.getI32Type();
  return iota(i32, lanes) < max(min(index(count), lanes), 0).to(i32);
}

Val Emitter::dim(Value shaped, int64_t axis) {
  return emit<memref::DimOp>(shaped, axis);
}

Val Emitter::alloc(Type element, Operand size) {
  auto type = MemRefType::get({ShapedType::kDynamic}, element);
  return (*this)(create<memref::AllocOp>(type, indexValues({size})));
}

Val Emitter::load(Value memref, Indices indices) {
  return (*this)(create<memref::LoadOp>(memref, indexValues(indices)));
}

Val Emitter::loadVector(Value memref, Indices indices, int64_t lanes) {
  auto type = VectorType::get({lanes}, getElementTypeOrSelf(memref));
  return (*this)(create<vector::LoadOp>(type, memref, indexValues(indices)));
}

Val Emitter::loadMasked(Value memref, Indices indices, Val mask) {
  auto type = VectorType::get({mask.lanes()}, getElementTypeOrSelf(memref));
  return (*this)(create<vector::MaskedLoadOp>(
      type, memref, indexValues(indices), mask, constant(type, 0)));
}

Val Emitter::gather(Value buffer, Val base, Val offsets) {
  Type type = vectorOf(getElementTypeOrSelf(buffer), offsets.lanes());
  Val everyLane = constant(vectorOf(builder.getI1Type(), offsets.lanes()), 1);
  return (*this)(create<vector::GatherOp>(type, buffer, base.value(), offsets,
                                          everyLane, constant(type, 0)));
}

void Emitter::store(Val value, Value memref, Indices indices) {
  if (value.lanes())
    create<vector::StoreOp>(value, memref, indexValues(indices));
  else
    create<memref::StoreOp>(value, memref, indexValues(indices));
}

void Emitter::storeMasked(Val value, Value memref, Indices indices, Val mask) {
  create<vector::MaskedStoreOp>(memref, indexValues(indices), mask, value);
}

void Emitter::loop(Operand begin, Operand end, Operand step,
                   function_ref<void(Val)> body) {
  loop(begin, end, step, {}, [&](Val position, Vals) {
    body(position);
    return Vals();
  });
}

Vals Emitter::loop(Operand begin, Operand end, Operand step,
                   ArrayRef<Val> initial, function_ref<Vals(Val, Vals)> body) {
  SmallVector<Value> range = indexValues({begin, end, step});
  auto op = create<scf::ForOp>(range[0], range[1], range[2], unwrap(initial),
                               [](OpBuilder &, Location, Value, ValueRange) {});
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(op.getBody());
  create<scf::YieldOp>(unwrap(
      body((*this)(op.getInductionVar()), wrap(op.getRegionIterArgs()))));
  return wrap(op.getResults());
}

void Emitter::parallel(Operand count, std::optional<int64_t> cost,
                       function_ref<void(Val)> body) {
  auto op = create<scf::ParallelOp>(indexValues({0}), indexValues({count}),
                                    indexValues({1}));
  if (cost)
    op->setAttr("mlarr.cost", builder.getI64IntegerAttr(*cost));
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(op.getBody());
  body((*this)(op.getInductionVars().front()));
}

void Emitter::when(Val condition, function_ref<void()> then,
                   function_ref<void()> otherwise) {
  if (std::optional<int64_t> known = condition.constant()) {
    if (auto taken = *known ? then : otherwise)
      taken();
    return;
  }
  auto op = create<scf::IfOp>(condition.value(), static_cast<bool>(otherwise));
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(op.thenBlock());
  then();
  if (otherwise) {
    builder.setInsertionPointToStart(op.elseBlock());
    otherwise();
  }
}

Vals Emitter::choose(Val condition, function_ref<Vals()> then,
                     function_ref<Vals()> otherwise) {
  if (std::optional<int64_t> known = condition.constant())
    return *known ? then() : otherwise();
  // Both callbacks receive this emitter's own builder, moved into the branch.
  auto op = create<scf::IfOp>(
      condition.value(),
      [&](OpBuilder &, Location) { create<scf::YieldOp>(unwrap(then())); },
      [&](OpBuilder &, Location) {
        create<scf::YieldOp>(unwrap(otherwise()));
      });
  return wrap(op.getResults());
}

} // namespace mlarr
