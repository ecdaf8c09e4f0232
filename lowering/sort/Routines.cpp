#include "lowering/sort/Routines.h"

#include "lowering/linalg/conversion/Loops.h"
#include "lowering/linalg/conversion/SortKeys.h"
#include "lowering/sort/MergeSort.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace mlarr::sorting {
namespace {

using conversion::forEachVector;
using conversion::loadLanes;

std::string symbolOf(StringRef name, Type key) {
  return ("mlarr.sort." + name + (key.isInteger() ? ".i" : ".f") +
          Twine(key.getIntOrFloatBitWidth()))
      .str();
}

MemRefType flatType(Type element) {
  return MemRefType::get({ShapedType::kDynamic}, element);
}

/// An item has a position in its low bits, which makes the sort stable, and as
/// much of the key as fits above. A longer key takes a sort for each such
/// digit, from the lowest up.
void sortPositions(Val keys, Val order, Val rows, Val length) {
  Emitter &e = keys.emitter();
  Type i64 = order.elementType(), index = rows.type();
  int64_t keyBits = keys.elementType().getIntOrFloatBitWidth();
  Val positionBits = conversion::bitLength(max(length - 1, 1));
  Val mask = ((1 << positionBits) - 1).to(i64);
  e.loop(0, keyBits, 64 - positionBits, [&](Val lowestBit) {
    auto itemOf = [&](Val key, Val position) {
      Val natural = (key ^ llvm::minIntN(keyBits)).toUnsigned(i64);
      Val digit = shiftRightUnsigned(natural, lowestBit.to(i64));
      return ((digit << positionBits.to(i64)) | position) ^ INT64_MIN;
    };
    auto pack = [&](const Part &p) {
      Val start = p.row * length;
      auto inOrder = [&] {
        forEachVector(p.count, i64, [&](Val at, int64_t lanes) {
          Val position = (p.begin + at).to(i64);
          Val key = loadLanes(keys, start + p.begin + at, lanes);
          e.store(itemOf(key, lanes ? position + e.iota(i64, lanes) : position),
                  p.items, {p.offset + at});
        });
      };
      e.when(lowestBit == 0, inOrder, [&] {
        e.loop(0, p.count, 1, [&](Val at) {
          Val source = e.load(order, {start + p.begin + at}).to(index);
          Val key = e.load(keys, {start + source});
          e.store(itemOf(key, (p.begin + at).to(i64)), p.items,
                  {p.offset + at});
        });
      });
    };
    auto lookUp = [&](const Part &p) {
      e.loop(p.offset, p.offset + select(lowestBit > 0, p.count, 0), 1,
             [&](Val at) {
               Val position = (e.load(p.items, {at}) & mask).to(index);
               e.store(e.load(order, {p.row * length + position}), p.items,
                       {at});
             });
    };
    auto unpack = [&](const Part &p) {
      forEachVector(p.count, i64, [&](Val at, int64_t lanes) {
        e.store(loadLanes(p.items, p.offset + at, lanes) & mask, order,
                {p.row * length + p.begin + at});
      });
    };
    sortRows(i64, rows, length, pack, {lookUp, unpack});
  });
}

} // namespace

void defineRoutine(Emitter &e, StringRef name, ArrayRef<Type> elements,
                   int indices, function_ref<Vals(Vals)> body) {
  SmallVector<Type> types(llvm::map_range(elements, flatType));
  types.append(indices, e.builder.getIndexType());
  auto function = e.create<func::FuncOp>(symbolOf(name, elements[0]),
                                         e.builder.getFunctionType(types, {}));
  function.setPrivate();
  OpBuilder::InsertionGuard guard(e.builder);
  e.builder.setInsertionPointToStart(function.addEntryBlock());
  auto end = e.create<func::ReturnOp>(
      Emitter::unwrap(body(e.wrap(function.getArguments()))));
  function.setType(e.builder.getFunctionType(types, end.getOperandTypes()));
}

Vals callRoutine(Emitter &e, StringRef name, ArrayRef<Val> arguments,
                 TypeRange results) {
  SmallVector<Value> operands;
  for (Val argument : arguments)
    operands.push_back(
        isa<MemRefType>(argument.type())
            ? e.emit<memref::CastOp>(flatType(argument.elementType()), argument)
            : argument);
  auto call = e.create<func::CallOp>(symbolOf(name, arguments[0].elementType()),
                                     results, operands);
  auto module = call->getParentOfType<ModuleOp>();
  if (!module.lookupSymbol(call.getCallee()))
    OpBuilder::atBlockEnd(module.getBody())
        .create<func::FuncOp>(e.loc, call.getCallee(), call.getCalleeType())
        .setPrivate();
  return e.wrap(call.getResults());
}

void defineRoutines(ModuleOp module) {
  auto builder = OpBuilder::atBlockEnd(module.getBody());
  Emitter e(builder, module.getLoc());
  Type i8 = builder.getI8Type(), i32 = builder.getI32Type(),
       i64 = builder.getI64Type();
  for (Type key : {i32, i64})
    defineMergeSort(e, key);
  for (Type element :
       {i32, i64, Type(builder.getF32Type()), Type(builder.getF64Type())})
    defineElementSort(e, element);
  for (Type key : {i8, i32, i64})
    defineRoutine(e, kSortPositions, {key, i64}, 2, [](Vals in) {
      sortPositions(in[0], in[1], in[2], in[3]);
      return Vals();
    });
  for (Type key : {i32, i64})
    defineSelection(e, key);
}

} // namespace mlarr::sorting
