// A group grows from its last op towards the producers of what it reads.

#include "lowering/cpu/Buffers.h"
#include "lowering/cpu/rows/RowGroup.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace mlarr {
namespace {

/// Fewer or longer rows are better shared out by each op itself.
constexpr int64_t kMinRows = 4, kMaxWorkPerRow = 1 << 20;
/// Less work than this stays in the cache anyway.
constexpr int64_t kMinWork = 1 << 14;
/// A product joins if one side is as narrow as an attention head, so that its
/// other side is what costs memory. A tile packs the right factor anew.
constexpr int64_t kMaxHead = 128, kMinProductRows = 128;
/// How far back to look, which keeps the pass linear.
constexpr int kMaxPassedOps = 32;

bool haveSameProduct(ArrayRef<Val> a, ArrayRef<Val> b) {
  auto split = [](ArrayRef<Val> sizes) {
    std::pair<int64_t, SmallVector<Value>> parts = {1, {}};
    for (Val size : sizes)
      if (std::optional<int64_t> known = size.constant())
        parts.first *= *known;
      else
        parts.second.push_back(size);
    return parts;
  };
  return split(a) == split(b);
}

RowOp withRowLoops(linalg::GenericOp op, const Vals &extents, unsigned depth) {
  RowOp member = {op, extents, {}};
  for (unsigned loop = 0; loop < depth; ++loop)
    if (extents[loop].constant() != 1)
      member.rowLoops.push_back(loop);
  return member;
}

bool suitsAsProduct(const RowOp &member) {
  linalg::GenericOp op = member.op;
  Emitter &e = member.extents[0].emitter();
  ArrayRef<Val> batch = ArrayRef(member.extents).drop_back(3);
  Val n = member.extents.end()[-2], k = member.extents.back();
  auto atMost = [](Val size, int64_t bound) {
    return size.constant() && *size.constant() <= bound;
  };
  // Such an operand would be copied, into memory of a size that varies.
  auto endsInBatch = [&](AffineMap map) {
    for (AffineExpr axis : llvm::reverse(map.getResults()))
      if (auto loop = dyn_cast<AffineDimExpr>(axis);
          loop && member.extents[loop.getPosition()].constant() != 1)
        return loop.getPosition() < batch.size();
    return false;
  };
  bool sharesOut =
      !n.constant() || !k.constant() ||
      !atMost(productOf(e, batch), kMinRows - 1) ||
      member.extents.end()[-3].constant().value_or(0) >= kMinProductRows;
  return (atMost(n, kMaxHead) || atMost(k, kMaxHead)) && sharesOut &&
         llvm::none_of(ArrayRef(op.getIndexingMapsArray()).drop_back(),
                       endsInBatch);
}

/// The ways to count rows in the first loops of `op`, the finest first.
SmallVector<RowOp> waysToCut(Emitter &e, linalg::GenericOp op) {
  auto isPermutation = [](AffineMap map) {
    return llvm::all_of(map.getResults(),
                        llvm::IsaPred<AffineDimExpr, AffineConstantExpr>);
  };
  if (op->hasAttr("mlarr.arg_reduce") || op.getNumLoops() == 0 ||
      !llvm::all_of(op.getIndexingMapsArray(), isPermutation))
    return {};
  Vals extents = loopExtents(e, op);
  unsigned parallel = op.getNumParallelLoops();
  if (op->hasAttr("mlarr.contraction")) {
    RowOp member = withRowLoops(op, extents, parallel - 1);
    return SmallVector<RowOp>(suitsAsProduct(member), member);
  }
  if (llvm::is_contained(
          ArrayRef(op.getIteratorTypesArray()).take_front(parallel),
          utils::IteratorType::reduction))
    return {};
  SmallVector<RowOp> ways;
  unsigned least = op.getNumReductionLoops() ? parallel : 1;
  for (unsigned depth = parallel; depth >= least && depth > 0; --depth) {
    RowOp member = withRowLoops(op, extents, depth);
    if (member.workPerRow().constant().value_or(0) <= kMaxWorkPerRow)
      ways.push_back(member);
  }
  return ways;
}

class GroupFinder {
public:
  GroupFinder(Emitter &e, const RowOp &root) : e(e), root(root.op) {
    add(root);
  }

  RowGroup grow() {
    int passed = 0;
    for (Operation *op = root->getPrevNode(); op && passed < kMaxPassedOps;
         op = op->getPrevNode()) {
      if (auto producer = dyn_cast<linalg::GenericOp>(op))
        passed += !tryToAdd(producer);
      // It might overwrite what an earlier op reads.
      else if (!isa<linalg::FillOp, memref::AllocOp>(op) &&
               !isMemoryEffectFree(op))
        break;
    }
    std::reverse(group.ops.begin(), group.ops.end());
    return group;
  }

private:
  void add(const RowOp &member) {
    if (member.rowLoops.size() > 1 && !group.line.value())
      group.line = member.extents[member.rowLoops.back()];
    numbers[member.op] = group.ops.size();
    group.ops.push_back(member);
  }

  bool tryToAdd(linalg::GenericOp producer) {
    // The reads of its results that a tile must serve.
    SmallVector<std::pair<OpOperand *, OpOperand *>> reads;
    for (OpOperand &result : producer.getDpsInitsMutable())
      for (OpOperand *use : accessesOf(result.get())) {
        Operation *user =
            root->getBlock()->findAncestorOpInBlock(*use->getOwner());
        if (user == producer || isa<linalg::FillOp>(user) ||
            root->isBeforeInBlock(user))
          continue;
        if (user != use->getOwner() || !numbers.contains(user))
          return false;
        reads.push_back({&result, use});
      }
    if (reads.empty())
      return false;
    for (const RowOp &way : waysToCut(e, producer))
      if (llvm::all_of(reads, [&](auto read) {
            return servesRead(way, *read.first, *read.second);
          })) {
        add(way);
        return true;
      }
    return false;
  }

  bool servesRead(const RowOp &producer, OpOperand &result, OpOperand &use) {
    const RowOp &reader = group.ops[numbers[use.getOwner()]];
    std::optional<Vals> written = producer.rowShape(result);
    std::optional<Vals> read = reader.rowShape(use);
    if (!written || !read || !haveSameProduct(*written, *read))
      return false;
    // Without a reshape, equal loops count the rows on both sides.
    return producer.rowLoops.size() == 1 || !group.line.value() ||
           (reader.rowLoops.size() > 1 && result.get() == use.get()) ||
           haveSameProduct(group.line,
                           producer.extents[producer.rowLoops.back()]);
  }

  Emitter &e;
  linalg::GenericOp root;
  RowGroup group;
  DenseMap<Operation *, size_t> numbers;
};

bool isWorthTiling(Emitter &e, const RowGroup &group) {
  auto isWide = [](const RowOp &member) {
    return member.workPerRow().constant() != 1;
  };
  auto reduces = [](RowOp member) { return member.op.getNumReductionLoops(); };
  if (llvm::count_if(group.ops, isWide) < 2 ||
      llvm::none_of(group.ops, reduces))
    return false;
  const RowOp &first = *llvm::find_if(group.ops, reduces);
  Val rows = e.index(1);
  for (unsigned loop : first.rowLoops)
    rows = rows * first.extents[loop];
  return rows.constant().value_or(kMinRows) >= kMinRows &&
         (rows * first.workPerRow()).constant().value_or(kMinWork) >= kMinWork;
}

} // namespace

Val RowOp::workPerRow() const {
  size_t first = rowLoops.empty() ? 0 : rowLoops.back() + 1;
  return productOf(extents[0].emitter(), ArrayRef(extents).drop_front(first));
}

std::optional<Vals> RowOp::rowShape(OpOperand &operand) const {
  Vals sizes = sizesOf(extents[0].emitter(), operand.get());
  AffineMap map = linalg::GenericOp(op).getMatchingIndexingMap(&operand);
  size_t axis = 0;
  for (unsigned loop : rowLoops) {
    while (axis < sizes.size() && sizes[axis].constant() == 1)
      ++axis;
    if (axis == sizes.size() || !map.getResult(axis++).isFunctionOfDim(loop))
      return std::nullopt;
  }
  if (rowLoops.empty())
    return std::nullopt;
  return Vals(ArrayRef(sizes).drop_front(axis));
}

SmallVector<OpOperand *> accessesOf(Value buffer) {
  SmallVector<OpOperand *> accesses;
  SmallVector<Value> views = {stripDenseViews(buffer)};
  while (!views.empty())
    for (OpOperand &use : views.pop_back_val().getUses())
      if (isa<ViewLikeOpInterface>(use.getOwner()))
        views.push_back(use.getOwner()->getResult(0));
      else if (!isa<memref::DimOp>(use.getOwner()))
        accesses.push_back(&use);
  return accesses;
}

std::optional<RowGroup> findRowGroup(Emitter &e, linalg::GenericOp root) {
  for (const RowOp &way : waysToCut(e, root))
    if (RowGroup group = GroupFinder(e, way).grow(); isWorthTiling(e, group))
      return group;
  return std::nullopt;
}

} // namespace mlarr
