#include "lowering/cpu/Passes.h"
#include "lowering/cpu/rows/RowGroup.h"

using namespace mlir;

namespace mlarr {

#define GEN_PASS_DEF_TILEROWS
#include "lowering/cpu/Passes.h.inc"

namespace {

struct TileRowsPass : impl::TileRowsBase<TileRowsPass> {
  void runOnOperation() override {
    SmallVector<linalg::GenericOp> ops;
    getOperation().walk([&](linalg::GenericOp op) {
      if (!op->getParentOfType<scf::ParallelOp>())
        ops.push_back(op);
    });
    auto reduces = [](auto op) { return op.getNumReductionLoops() > 0; };
    if (ops.size() < 2 || llvm::none_of(ops, reduces))
      return;

    DenseSet<Operation *> tiled;
    for (linalg::GenericOp op : llvm::reverse(ops)) {
      if (tiled.contains(op))
        continue;
      OpBuilder builder(op);
      Emitter e(builder, op.getLoc());
      if (std::optional<RowGroup> group = findRowGroup(e, op)) {
        for (const RowOp &member : group->ops)
          tiled.insert(member.op);
        tileRowGroup(e, *group);
      }
    }
  }
};

} // namespace
} // namespace mlarr
