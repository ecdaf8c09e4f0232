#include "dialect/ir/Expr.h"
#include "dialect/rules/Error.h"
#include "lowering/sparse/Encodings.h"
#include "lowering/sparse/Passes.h"

using namespace mlir;

namespace mlarr {

#define GEN_PASS_DEF_INFERSTORAGE
#include "lowering/sparse/Passes.h.inc"

namespace sparse {
namespace {

StorageType declaredStorage(Type type, StringAttr hidden) {
  return hidden ? StorageType::parse(hidden.getValue()) : storageOf(type);
}

bool mayKeepZeros(Operation *op) {
  const OpInfo *info = infoOf(op);
  return info &&
         (info->givesZero(0, 0, 0) || info->givesZero(0, kUnknown, kUnknown));
}

/// `input + from_entries(...)`, which is what the scatter computes.
Expr asEntries(ScatterOp op, const StorageType &storage) {
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  Expr input(builder, op.getInput()), rows(builder, op.getIndices().front());
  Sizes shape = input.shape(), spread = rows.shape();
  Sizes flat{productOf(builder, spread)};
  spread.append(shape.begin() + 1, shape.end());
  flat.append(shape.begin() + 1, shape.end());
  Expr values = reshape(broadcastTo({builder, op.getValues()}, spread), flat);
  auto [statics, dynamics] = splitSizes(shape);
  Expr sum = apply<FromEntriesOp>(values, asValues(reshape(rows, flat.front())),
                                  dynamics, statics, storage.text());
  return withType(uniformValue(input) == 0 ? sum : input + sum, op.getType());
}

class Inference {
public:
  Inference(func::FuncOp function, bool remarks)
      : function(function), remarks(remarks) {}

  void run() {
    for (BlockArgument argument : function.getArguments()) {
      auto hidden = dyn_cast_if_present<StringAttr>(function.removeArgAttr(
          argument.getArgNumber(), StringAttr::get(context(), kStorageAttr)));
      if (!argument.getType().isIndex())
        argument.setType(withStorage(
            argument.getType(), declaredStorage(argument.getType(), hidden)));
    }
    convertResults();
    for (ConvertOp op : collect<ConvertOp>())
      wish(op.getInput(), StorageType::parse(op.getStorage()));
    for (Operation *op : collect<Operation *>())
      infer(op);
    Block &body = function.front();
    function.setType(
        FunctionType::get(context(), body.getArgumentTypes(),
                          body.getTerminator()->getOperandTypes()));
  }

private:
  MLIRContext *context() { return function.getContext(); }

  /// In program order.
  template <typename Op>
  SmallVector<Op> collect() {
    SmallVector<Op> ops;
    function.getBody().walk([&](Op op) { ops.push_back(op); });
    return ops;
  }

  static void convert(OpOperand &operand, const StorageType &storage) {
    OpBuilder builder(operand.getOwner());
    operand.set(builder.create<ConvertOp>(
        operand.getOwner()->getLoc(),
        withStorage(operand.get().getType(), storage), operand.get(),
        builder.getStringAttr(storage.text())));
  }

  void convertResults() {
    for (OpOperand &result : function.front().back().getOpOperands()) {
      unsigned number = result.getOperandNumber();
      auto hidden = dyn_cast_if_present<StringAttr>(function.removeResultAttr(
          number, StringAttr::get(context(), kStorageAttr)));
      convert(result,
              declaredStorage(function.getResultTypes()[number], hidden));
    }
  }

  /// Looks behind `value` for ops that can give `storage` at once.
  void wish(Value value, const StorageType &storage) {
    if (auto product = value.getDefiningOp<MatmulOp>();
        product && storage.isCompressedMatrix())
      wishes.try_emplace(product, storage);
    SmallVector<Value> pending(storage.storesRows(), value);
    while (!pending.empty()) {
      Value current = pending.pop_back_val();
      Operation *op = current.getDefiningOp();
      int64_t rank = cast<ShapedType>(current.getType()).getRank();
      StorageType rows = StorageType::rows(rank);
      if (!op || rank == 0 || !wishes.try_emplace(op, rows).second)
        continue;
      if (auto write = dyn_cast<ScatterOp>(op);
          write && write.getAccumulate() && write.getAxis() == 0 &&
          write.getIndices().size() == 1) {
        pending.push_back(write.getInput());
        write.replaceAllUsesWith(asEntries(write, rows).value());
      } else if (isa<ReshapeOp>(op)) {
        pending.push_back(op->getOperand(0));
      } else if (mayKeepZeros(op)) {
        llvm::append_range(pending, op->getOperands());
      }
    }
  }

  /// Whether a product's sparse factor shows which part of it is not zero.
  bool grantsWish(Operation *op, const StorageChoice &choice) {
    auto wanted = wishes.find(op);
    if (!isa<MatmulOp>(op) || wanted == wishes.end() || choice.fallsBack ||
        choice.result.isSparse())
      return false;
    int axis = wanted->second.storesRows() ? 0 : 1;
    const StorageType &factor = choice.operands[axis];
    return factor.isSparse() && !factor.splitsAxes() && !factor.hasBlocks() &&
           !factor.levels[factor.levelOf(axis)].isDense() &&
           wanted->second.levels[0].axis == 0;
  }

  void infer(Operation *op) {
    if (isa<tensor::DimOp, func::ReturnOp>(op))
      return;
    if (isa<ScatterOp>(op) && op->use_empty())
      return op->erase();
    std::vector<StorageType> given = operandStorages(op);
    StorageChoice choice{std::vector<StorageType>(given.size())};
    if (infoOf(op))
      choice = chooseStorageByRule(op, given, operandValues(op));
    if (grantsWish(op, choice))
      choice.result = wishes[op];
    if (remarks && choice.fallsBack)
      op->emitRemark() << op->getName().stripDialect()
                       << " has no sparse form for these operands";

    size_t number = 0;
    for (OpOperand &operand : op->getOpOperands()) {
      if (operand.get().getType().isIndex())
        continue;
      if (given[number] != choice.operands[number])
        convert(operand, choice.operands[number]);
      ++number;
    }
    if (isa<ConvertOp>(op) && given[0] == choice.result) {
      op->replaceAllUsesWith(op->getOperands());
      wishes.erase(op);
      return op->erase();
    }
    for (Value result : op->getResults())
      if (isa<RankedTensorType>(result.getType()))
        result.setType(withStorage(result.getType(), choice.result));
  }

  func::FuncOp function;
  bool remarks;
  DenseMap<Operation *, StorageType> wishes;
};

struct InferStoragePass : impl::InferStorageBase<InferStoragePass> {
  using Base::Base;

  void runOnOperation() override {
    for (auto function : getOperation().getOps<func::FuncOp>()) {
      try {
        if (!function.isExternal())
          Inference(function, remarks).run();
      } catch (const Error &error) {
        function.emitError(error.what());
        return signalPassFailure();
      }
    }
  }
};

} // namespace
} // namespace sparse
} // namespace mlarr
