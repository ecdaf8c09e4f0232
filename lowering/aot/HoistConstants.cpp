#include "dialect/ir/Expr.h"
#include "lowering/aot/Constants.h"
#include "lowering/aot/Passes.h"
#include "lowering/graph/Traversal.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace mlarr {

#define GEN_PASS_DEF_HOISTCONSTANTS
#include "lowering/aot/Passes.h.inc"

namespace {

// What costly work may add to the file: enough for a Winograd transform, and
// for a table that is computed from nothing.
constexpr double kMostGrowth = 8;
constexpr double kLargestTable = 1 << 20;

double bytesOf(Value value) {
  auto type = dyn_cast<RankedTensorType>(value.getType());
  if (!type)
    return 0;
  double bytes = itemSize(dtypeOfTensor(value));
  for (int64_t size : type.getShape())
    bytes *= size;
  return bytes;
}

/// It fuses into its users at little cost.
bool isLight(Operation *op) {
  return isa<ReshapeOp, TransposeOp, BroadcastToOp, SliceOp, WindowsOp, IotaOp,
             FromSizeOp>(op) ||
         op->hasTrait<OpTrait::ConstantLike>() ||
         (op->hasTrait<Broadcasting>() && !op->hasTrait<Expensive>());
}

/// The constants that are worth their room in the file.
DenseSet<Value> chooseStorable(const Constants &constants) {
  DenseSet<Value> storable;
  // The bytes that the file needs for a value: its own, or those of its source.
  DenseMap<Value, double> cost;
  for (Value value : constants) {
    double bytes = bytesOf(value), source = 0;
    Operation *op = value.getDefiningOp();
    bool isWorthIt = !op;
    if (op) {
      for (Value input : inputsOf(op))
        source = op->hasTrait<Broadcasting>() ? std::max(source, cost[input])
                                              : source + cost[input];
      double room = isLight(op) ? source : kMostGrowth * source + kLargestTable;
      isWorthIt = bytes > 0 && bytes <= room;
    }
    if (isWorthIt)
      storable.insert(value);
    cost[value] = isWorthIt ? bytes : source;
  }
  return storable;
}

/// The storable values that the rest of the function reads, in program order.
SmallVector<Value> findWeights(func::FuncOp function,
                               const Constants &constants) {
  DenseSet<Value> storable = chooseStorable(constants), needed;
  function.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (op->getNumResults() > 0 && constants.contains(op->getResult(0)))
      return WalkResult::skip();
    needed.insert(op->operand_begin(), op->operand_end());
    return WalkResult::advance();
  });
  SmallVector<Value> weights;
  for (Value value : llvm::reverse(constants)) {
    if (!needed.contains(value))
      continue;
    if (storable.contains(value))
      weights.push_back(value);
    else
      for (Value input : inputsOf(value.getDefiningOp()))
        needed.insert(input);
  }
  std::reverse(weights.begin(), weights.end());
  return weights;
}

void emitPrepare(func::FuncOp before, ValueRange given, ValueRange prepared) {
  ImplicitLocOpBuilder builder(before.getLoc(), before);
  auto prepare = builder.create<func::FuncOp>(
      "prepare",
      builder.getFunctionType(given.getTypes(), prepared.getTypes()));
  builder.setInsertionPointToStart(prepare.addEntryBlock());
  IRMapping copies;
  copies.map(given, prepare.getArguments());
  for (Operation *op : ancestorsOf(prepared, [](Value) { return false; }))
    builder.clone(*op, copies);
  builder.create<func::ReturnOp>(llvm::map_to_vector(
      prepared, [&](Value value) { return copies.lookup(value); }));
}

void eraseUnused(const Constants &constants) {
  llvm::SetVector<Operation *> ops;
  for (Value value : constants)
    if (Operation *op = value.getDefiningOp())
      ops.insert(op);
  for (Operation *op : llvm::reverse(ops))
    if (op->use_empty())
      op->erase();
}

void hoistConstants(func::FuncOp function) {
  Constants constants = findConstants(function);
  SmallVector<Value> weights = findWeights(function, constants);
  auto isArgument = llvm::IsaPred<BlockArgument>;
  SmallVector<Value> given, prepared;
  llvm::copy_if(constants, std::back_inserter(given), isArgument);
  llvm::copy_if(weights, std::back_inserter(prepared), std::not_fn(isArgument));
  emitPrepare(function, given, prepared);

  Builder builder(function);
  DenseMap<Value, int64_t> positions;
  for (Value value : llvm::concat<Value>(given, prepared))
    positions.insert({value, positions.size()});
  for (Value weight : weights) {
    unsigned last = function.getNumArguments();
    NamedAttribute position = builder.getNamedAttr(
        "mlarr.weight", builder.getI64IntegerAttr(positions[weight]));
    function.insertArgument(last, weight.getType(),
                            builder.getDictionaryAttr(position),
                            weight.getLoc());
    weight.replaceAllUsesWith(function.getArgument(last));
  }
  eraseUnused(constants);
  BitVector replaced(function.getNumArguments());
  for (Value argument : given)
    replaced.set(cast<BlockArgument>(argument).getArgNumber());
  function.eraseArguments(replaced);
}

struct HoistConstants : impl::HoistConstantsBase<HoistConstants> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    auto function = module.lookupSymbol<func::FuncOp>("main");
    if (!function || function.isExternal() || module.lookupSymbol("prepare")) {
      module.emitError("needs a function @main, and nothing named @prepare");
      return signalPassFailure();
    }
    hoistConstants(function);
  }
};

} // namespace
} // namespace mlarr
