#include "lowering/cpu/Buffers.h"
#include "lowering/cpu/Tasks.h"
#include "lowering/cpu/rows/RowGroup.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace mlarr {
namespace {

/// The elements of a tile's widest operand: in the L1 cache, or with products
/// in L2 and enough rows to pay for packing.
constexpr int64_t kTileElements = 2048, kProductTileElements = 1 << 16;
constexpr int64_t kMinProductTileRows = 96;
constexpr int64_t kTaskElements = 1 << 14;

linalg::FillOp fillOf(Value buffer) {
  for (OpOperand *use : accessesOf(buffer))
    if (auto fill = dyn_cast<linalg::FillOp>(use->getOwner()))
      return fill;
  return {};
}

/// Rebuilds the ops of a group for `count` rows from `first` on.
class TileEmitter {
public:
  TileEmitter(Emitter &e, const RowGroup &group, Val mostRows, Val first,
              Val count)
      : e(e), mostRows(mostRows), first(first), count(count) {
    for (const RowOp &member : group.ops)
      pending.insert(member.op);
  }

  linalg::GenericOp emit(RowOp member) {
    Vals starts(member.extents.size(), e.index(0)), lengths = member.extents;
    Val rest = first;
    for (unsigned loop : llvm::reverse(member.rowLoops)) {
      bool isOutermost = loop == member.rowLoops.front();
      starts[loop] = isOutermost ? rest : rest % member.extents[loop];
      lengths[loop] = loop == member.rowLoops.back() ? count : e.index(1);
      if (!isOutermost)
        rest = rest / member.extents[loop];
    }
    pending.erase(member.op);
    for (OpOperand &result : member.op.getDpsInitsMutable())
      placeIfLocal(member, result);

    SmallVector<Value> operands;
    for (OpOperand &operand : member.op->getOpOperands())
      operands.push_back(partOf(member, operand, starts, lengths));
    for (OpOperand &result : member.op.getDpsInitsMutable())
      if (linalg::FillOp fill = fillOf(result.get()))
        e.create<linalg::FillOp>(fill.value(),
                                 operands[result.getOperandNumber()]);
    Operation *copy = e.builder.clone(*member.op);
    copy->setOperands(operands);
    copy->walk([&](linalg::IndexOp index) {
      if (starts[index.getDim()].constant() == 0)
        return;
      OpBuilder::InsertionGuard guard(e.builder);
      e.builder.setInsertionPointAfter(index);
      Value position = e(index) + starts[index.getDim()];
      index.getResult().replaceAllUsesExcept(position,
                                             position.getDefiningOp());
    });
    return cast<linalg::GenericOp>(copy);
  }

  /// For a buffer that only the group uses, the scratch memory of its rows.
  llvm::MapVector<Value, Value> locals;

private:
  void placeIfLocal(RowOp &member, OpOperand &result) {
    auto isInside = [&](OpOperand *use) {
      Operation *user = use->getOwner();
      return user == member.op || pending.contains(user) ||
             isa<linalg::FillOp>(user);
    };
    if (!llvm::all_of(accessesOf(result.get()), isInside))
      return;
    Value scratch = spentInput(member, result);
    if (!scratch)
      scratch = e.alloc(getElementTypeOrSelf(result.get()),
                        mostRows * productOf(e, *member.rowShape(result)));
    locals[stripDenseViews(result.get())] = scratch;
  }

  /// The scratch memory of an input that an elementwise op may overwrite.
  Value spentInput(RowOp &member, OpOperand &result) {
    if (member.op.getNumReductionLoops() || member.op.getNumDpsInits() > 1)
      return {};
    auto isSpent = [&](OpOperand *use) {
      Operation *user = use->getOwner();
      return user != member.op
                 ? !pending.contains(user)
                 : member.op.getMatchingIndexingMap(use).isIdentity() &&
                       use->get().getType() == result.get().getType();
    };
    for (Value input : member.op.getDpsInputs())
      if (Value scratch = locals.lookup(stripDenseViews(input));
          scratch && llvm::all_of(accessesOf(input), isSpent))
        return scratch;
    return {};
  }

  Value partOf(RowOp &member, OpOperand &operand, ArrayRef<Val> starts,
               ArrayRef<Val> lengths) {
    Vals sizes = sizesOf(e, operand.get()), offsets(sizes.size(), e.index(0));
    AffineMap map = member.op.getMatchingIndexingMap(&operand);
    bool isCut = false;
    for (unsigned loop : member.rowLoops)
      if (auto axis = map.getResultPosition(e.builder.getAffineDimExpr(loop))) {
        offsets[*axis] = starts[loop];
        sizes[*axis] = lengths[loop];
        isCut = true;
      }
    if (!isCut)
      return operand.get();
    SmallVector<OpFoldResult> shape = getAsOpFoldResult(Emitter::unwrap(sizes));
    if (Value scratch = locals.lookup(stripDenseViews(operand.get()))) {
      auto known = llvm::map_to_vector(sizes, [](Val size) {
        return size.constant().value_or(ShapedType::kDynamic);
      });
      return denseView(e, scratch,
                       MemRefType::get(known, getElementTypeOrSelf(scratch)),
                       sizes);
    }
    return e.create<memref::SubViewOp>(
        operand.get(), getAsOpFoldResult(Emitter::unwrap(offsets)), shape,
        SmallVector<OpFoldResult>(sizes.size(), e.builder.getIndexAttr(1)));
  }

  Emitter &e;
  Val mostRows, first, count;
  /// The ops that are still to be emitted.
  DenseSet<Operation *> pending;
};

/// Erases a buffer that only views and queries of sizes still use.
void eraseBuffer(Value buffer) {
  for (Operation *user : llvm::to_vector(buffer.getUsers()))
    if (isa<ViewLikeOpInterface>(user))
      eraseBuffer(user->getResult(0));
  if (buffer.use_empty())
    buffer.getDefiningOp()->erase();
}

} // namespace

void tileRowGroup(Emitter &e, const RowGroup &group) {
  const RowOp &last = group.ops.back();
  Val rows = e.index(1), width = e.index(1);
  for (unsigned loop : last.rowLoops)
    rows = rows * last.extents[loop];
  bool hasProduct = false;
  for (const RowOp &member : group.ops) {
    hasProduct |= member.isProduct();
    width = max(width, member.isProduct() ? max(member.extents.end()[-2],
                                                member.extents.back())
                                          : member.workPerRow());
  }
  Val line = max(group.line.value() ? group.line : rows, 1);
  Val wanted = hasProduct
                   ? max(kProductTileElements / width, kMinProductTileRows)
                   : max(kTileElements / width, 1);
  Val size = ceilDiv(line, ceilDiv(line, wanted));
  Val perLine = ceilDiv(line, size), tiles = rows / line * perLine;
  Val perTask = ceilDiv(kTaskElements, size * width);

  SmallVector<Value> unused;
  e.parallel(ceilDiv(tiles, perTask), kTaskCost, [&](Val task) {
    e.loop(task * perTask, min((task + 1) * perTask, tiles), 1, [&](Val tile) {
      Val start = tile % perLine * size;
      Val count =
          (line % size).constant() == 0 ? size : min(line - start, size);
      TileEmitter emitter(e, group, size, tile / perLine * line + start, count);
      auto ops = llvm::map_to_vector(
          group.ops, [&](const RowOp &member) { return emitter.emit(member); });
      if (!hasProduct)
        addPrefetches(e, ops);
      llvm::append_range(unused, llvm::make_first_range(emitter.locals));
    });
  });

  for (RowOp member : group.ops) {
    for (Value result : member.op.getDpsInits())
      for (OpOperand *use : accessesOf(result))
        if (isa<linalg::FillOp>(use->getOwner()) &&
            use->getOwner()->getBlock() == member.op->getBlock())
          use->getOwner()->erase();
    member.op.erase();
  }
  llvm::for_each(unused, eraseBuffer);
}

} // namespace mlarr
