// The sparsifier builds a result by inserting entries in order, which threads
// cannot share. Here the tensor that its loops carry becomes a cursor into the
// result's arrays, and each row starts from a cursor of its own.

#include "dialect/rules/Error.h"
#include "lowering/cpu/Buffers.h"
#include "lowering/sparse/Encodings.h"
#include "lowering/sparse/Loops.h"
#include "lowering/sparse/Passes.h"
#include "lowering/sparse/RowWorkspace.h"
#include "lowering/sparse/kernels/Kernels.h"

#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace mlarr {

#define GEN_PASS_DEF_COUNTTHENFILL
#include "lowering/sparse/Passes.h.inc"

namespace sparse {
namespace {

/// An entry that is inserted if the condition holds.
struct Insertion {
  Val condition;
  Val column = {}, value = {};
};

bool onlyInserts(scf::IfOp branch) {
  auto isHarmless = [](Operation *op) {
    bool fits = isa<scf::IfOp, memref::LoadOp>(op) ||
                (isMemoryEffectFree(op) && !op->getNumRegions());
    return fits ? WalkResult::advance() : WalkResult::interrupt();
  };
  return branch.getNumResults() == 1 && isEncoded(branch.getType(0)) &&
         !branch->walk(isHarmless).wasInterrupted();
}

/// Moves what the branches compute in front of them, and lists what they
/// insert.
void hoistInsertions(Emitter &e, Value tensor, Val condition, Value &before,
                     SmallVectorImpl<Insertion> &found) {
  Block *home = e.builder.getBlock();
  auto branch = tensor.getDefiningOp<scf::IfOp>();
  if (auto insert = tensor.getDefiningOp<tensor::InsertOp>()) {
    before = insert.getDest();
    found.push_back(
        {condition, e(insert.getIndices().back()), e(insert.getScalar())});
    return;
  }
  if (!branch ||
      (branch->getBlock() == home && &*e.builder.getInsertionPoint() != branch))
    return;
  for (Block *block : {branch.thenBlock(), branch.elseBlock()}) {
    for (Operation &op :
         llvm::make_early_inc_range(block->without_terminator()))
      if (llvm::none_of(op.getResultTypes(), isEncoded))
        op.moveBefore(home, e.builder.getInsertionPoint());
    Val taken = e(branch.getCondition());
    hoistInsertions(e, block->getTerminator()->getOperand(0),
                    condition & (block == branch.thenBlock() ? taken : ~taken),
                    before, found);
  }
}

/// One copy of the loop over the rows.
class RowLoop {
public:
  /// Null arrays are for counting. In a draft, each row has room for all the
  /// entries of its operands.
  RowLoop(Emitter &e, Value coordinates, Value values, bool isDraft = false)
      : e(e), coordinates(coordinates), values(values), isDraft(isDraft) {}

  /// `start` gives a row's first cursor, and `end` takes its last.
  void emit(scf::ForOp original, Val columns, Type coordinate,
            function_ref<Val(Val)> start, function_ref<void(Val, Val)> end) {
    if (!original.getOps<sparse_tensor::ExpandOp>().empty())
      workspace.emplace(e, columns, coordinate,
                        values ? getElementTypeOrSelf(values) : Type());
    independentLoop(e, e(original.getUpperBound()), [&](Val row) {
      IRMapping copies;
      copies.map(original.getInductionVar(), row.value());
      Val cursor = start(row);
      Value first = e.create<UnrealizedConversionCastOp>(
                         original.getResultTypes(), cursor.value())
                        .getResult(0);
      copies.map(original.getRegionIterArg(0), first);
      for (Operation &op : original.getBody()->without_terminator())
        e.builder.clone(op, copies);
      auto last = e.create<UnrealizedConversionCastOp>(
          cursor.type(), copies.lookup(original.getYieldedValues()[0]));
      end(row, e(last.getResult(0)));
      useCursors(*last->getBlock());
    });
  }

private:
  void useCursors(Block &block) {
    OpBuilder::InsertionGuard guard(e.builder);
    // Which operand has the next entry cannot be predicted. While all have
    // one, each load is in bounds, so a merge needs no branch.
    SmallVector<scf::IfOp> merges;
    block.walk([&](scf::IfOp op) {
      if (isDraft && isa<scf::WhileOp>(op->getParentOp()) && onlyInserts(op))
        merges.push_back(op);
    });
    llvm::for_each(merges, [&](scf::IfOp op) { flatten(op); });

    SmallVector<Operation *> ops;
    block.walk([&](Operation *op) { ops.push_back(op); });
    for (Operation *op : ops) {
      retype(op->getResults());
      for (Region &region : op->getRegions())
        retype(region.getArguments());
    }
    for (Operation *op : ops) {
      e.builder.setInsertionPoint(op);
      if (SmallVector<Value> results = replacementOf(op); !results.empty()) {
        op->replaceAllUsesWith(results);
        op->erase();
      }
    }
    if (workspace)
      workspace->dropUnusedSums(block);
  }

  void retype(ValueRange list) {
    for (Value value : list)
      if (isEncoded(value.getType()))
        value.setType(e.builder.getIndexType());
  }

  void flatten(scf::IfOp branch) {
    e.builder.setInsertionPoint(branch);
    SmallVector<Insertion> found;
    Value before;
    hoistInsertions(e, branch.getResult(0),
                    e.constant(e.builder.getI1Type(), 1), before, found);
    Val inserts = found[0].condition;
    for (const Insertion &each : llvm::drop_begin(found))
      inserts = inserts | each.condition;
    auto cast = [&](Type type, Value value) {
      return e.create<UnrealizedConversionCastOp>(type, value).getResult(0);
    };
    Val cursor = e(cast(e.builder.getIndexType(), before));
    // A draft has room for it, and the next entry overwrites one not inserted.
    write(cursor, found[0].column, chosenValue(found));
    branch.getResult(0).replaceAllUsesWith(
        cast(before.getType(), cursor + inserts.to(cursor.type())));
    branch.erase();
  }

  /// Goes through memory, because x86 selects floats with a branch.
  Val chosenValue(ArrayRef<Insertion> found) {
    if (found.size() == 1)
      return found[0].value;
    Value all = allocateOnStack(e, found[0].value.type(), found.size());
    Val choice = e.index(0);
    for (auto [number, each] : llvm::enumerate(found)) {
      e.store(each.value, all, {number});
      choice = choice + each.condition.to(choice.type()) * number;
    }
    return e.load(all, {choice});
  }

  void write(Val cursor, Val column, Val value) {
    storeIndex(column, coordinates, cursor);
    e.store(value, values, {cursor});
  }

  SmallVector<Value> replacementOf(Operation *op) {
    if (isa<UnrealizedConversionCastOp>(op))
      return {op->getOperand(0)};
    if (auto insert = dyn_cast<tensor::InsertOp>(op)) {
      Val cursor = e(op->getOperand(1));
      if (values)
        write(cursor, e(insert.getIndices().back()), e(insert.getScalar()));
      return {cursor + 1};
    }
    if (isa<sparse_tensor::ExpandOp>(op))
      return workspace->expansion();
    if (auto compress = dyn_cast<sparse_tensor::CompressOp>(op)) {
      Val count = e(compress.getCount()), cursor = e(op->getOperand(4));
      if (values)
        workspace->drain(count, [&](Val rank, Val column, Val sum) {
          write(cursor + rank, column, sum);
        });
      workspace->reset(count);
      return {cursor + count};
    }
    return {};
  }

  Emitter &e;
  Value coordinates, values;
  bool isDraft;
  std::optional<RowWorkspace> workspace;
};

/// Turns the counts after the first place into positions, and gives the last.
Val accumulateCounts(Emitter &e, Value positions, Val rows) {
  storeIndex(e.index(0), positions, e.index(0));
  Val total = e.loop(1, rows + 1, 1, e.index(0), [&](Val row, Vals before) {
    Val end = before[0] + loadIndex(positions, row);
    storeIndex(end, positions, row);
    return Vals{end};
  })[0];
  if (getElementTypeOrSelf(positions).isInteger(32))
    e.when(total > std::numeric_limits<int32_t>::max(), [&] {
      e.create<RaiseOp>(total.to(e.builder.getI64Type()).value(),
                        uint32_t(ErrorKind::Value), kTooManyEntries);
    });
  return total;
}

/// The arrays of a CSR matrix that a loop over its rows builds.
class Matrix {
public:
  Matrix(Emitter &e, scf::ForOp loop, tensor::EmptyOp empty)
      : e(e), loop(loop), rows(e(loop.getUpperBound())),
        columns(e(getValueOrCreateConstantIndexOp(e.builder, e.loc,
                                                  empty.getMixedSizes()[1]))),
        element(empty.getType().getElementType()) {
    auto encoding = sparse_tensor::getSparseTensorEncoding(empty.getType());
    coordinate = encoding.getCrdElemType();
    positions = newVector(e, encoding.getPosElemType(), rows + 1);
  }

  SmallVector<Value> countThenFill() {
    RowLoop(e, {}, {}).emit(
        loop, columns, coordinate, [&](Val) { return e.index(0); },
        [&](Val row, Val count) { storeIndex(count, positions, row + 1); });
    auto [coordinates, values] = entries(accumulateCounts(e, positions, rows));
    RowLoop(e, coordinates, values)
        .emit(
            loop, columns, coordinate,
            [&](Val row) { return loadIndex(positions, row); },
            [](Val, Val) {});
    return {positions, coordinates, values};
  }

  /// Counting would cost a merge as much as filling does, and a copy far less.
  SmallVector<Value> draftThenPack(ArrayRef<Value> operandPositions) {
    auto draftStart = [&](Val row) {
      Val start = e.index(0);
      for (Value array : operandPositions)
        start = start + loadIndex(array, row);
      return start;
    };
    std::array draft = entries(draftStart(rows));
    RowLoop(e, draft[0], draft[1], /*isDraft=*/true)
        .emit(loop, columns, coordinate, draftStart, [&](Val row, Val end) {
          storeIndex(end - draftStart(row), positions, row + 1);
        });
    std::array packed = entries(accumulateCounts(e, positions, rows));
    independentLoop(e, rows, [&](Val row) {
      Val target = loadIndex(positions, row);
      Val count = loadIndex(positions, row + 1) - target;
      copyEntries(draft, draftStart(row), packed, target, count);
    });
    return {positions, packed[0], packed[1]};
  }

private:
  std::array<Value, 2> entries(Val count) {
    return {newVector(e, coordinate, count), newVector(e, element, count)};
  }

  Emitter &e;
  scf::ForOp loop;
  Val rows, columns;
  Type coordinate, element;
  Value positions;
};

/// Whether each entry of a row uses up one of an operand. The merge then
/// carries just the result and a position in each operand.
bool onlyMerges(scf::ForOp rows, size_t operands) {
  auto merges = rows.getOps<scf::WhileOp>();
  return !merges.empty() && (*merges.begin()).getNumResults() == operands + 1 &&
         rows.getOps<sparse_tensor::ExpandOp>().empty();
}

LogicalResult countThenFill(KernelOp kernel) {
  Operation *end = kernel.getBody().front().getTerminator();
  if (llvm::none_of(end->getOperandTypes(), isEncoded))
    return success();
  auto built = end->getOperand(0).getDefiningOp<sparse_tensor::LoadOp>();
  auto loop = built ? built.getTensor().getDefiningOp<scf::ForOp>() : nullptr;
  auto empty =
      loop ? loop.getInitArgs()[0].getDefiningOp<tensor::EmptyOp>() : nullptr;
  if (!empty || !storageOf(empty.getType()).isCompressedMatrix())
    return kernel.emitOpError("must build a CSR matrix in one loop over rows");

  OpBuilder builder(loop);
  Emitter e(builder, kernel.getLoc());
  Matrix matrix(e, loop, empty);
  SetVector<Value> operands = positionArrays(loop);
  end->setOperands(onlyMerges(loop, operands.size())
                       ? matrix.draftThenPack(operands.getArrayRef())
                       : matrix.countThenFill());
  built.erase();
  loop.erase();
  empty.erase();
  IRRewriter rewriter(kernel.getContext());
  (void)runRegionDCE(rewriter, kernel->getRegions());
  return success();
}

struct CountThenFillPass : impl::CountThenFillBase<CountThenFillPass> {
  void runOnOperation() override {
    getOperation().walk([&](KernelOp kernel) {
      if (failed(countThenFill(kernel)))
        signalPassFailure();
    });
  }
};

} // namespace
} // namespace sparse
} // namespace mlarr
