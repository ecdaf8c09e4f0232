// Upstream's sparsifier reads a sparse tensor through ops that ask for its
// arrays. Its own code generation would then take over the memory, and refuses
// components of dynamic size; here those ops get the kernel's buffers instead.

#include "lowering/cpu/Buffers.h"
#include "lowering/sparse/Encodings.h"
#include "lowering/sparse/Loops.h"
#include "lowering/sparse/Passes.h"
#include "lowering/sparse/ops/Stored.h"

#include "mlir/Dialect/SparseTensor/Transforms/Passes.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace mlarr {

#define GEN_PASS_DEF_SPARSIFYKERNELS
#include "lowering/sparse/Passes.h.inc"

namespace sparse {
namespace {

/// What the generic's first loop runs along, if its iterations are independent.
std::optional<StringRef> independence(linalg::GenericOp op) {
  if (!op.getNumLoops() ||
      op.getIteratorTypesArray()[0] != utils::IteratorType::parallel)
    return std::nullopt;
  for (OpOperand &operand : op->getOpOperands()) {
    StorageType storage = storageOf(operand.get().getType());
    if (storage.isSparse() &&
        op.getMatchingIndexingMap(&operand).isFunctionOfDim(0))
      return storage.levels[0].isDense() ? kDenseLevel : kSparseLevel;
  }
  return kColumns;
}

/// Replaces a kernel's tensors with buffers.
class Binding {
public:
  explicit Binding(KernelOp kernel)
      : body(kernel.getBody().front()), builder(kernel.getContext()),
        e(builder, kernel.getLoc()) {}

  void run() {
    SmallVector<Operation *> ops;
    // Parents come first, so that going backward meets no op of an erased one.
    body.walk<WalkOrder::PreOrder>([&](Operation *op) { ops.push_back(op); });
    for (Operation *op : ops) {
      builder.setInsertionPoint(op);
      if (Value buffer = replacementOf(op)) {
        Value result = op->getResult(0);
        if (buffer.getType() != result.getType())
          buffer = e.create<memref::CastOp>(result.getType(), buffer);
        result.replaceAllUsesWith(buffer);
      }
    }
    for (OpOperand &output : body.getTerminator()->getOpOperands())
      if (isa<RankedTensorType>(output.get().getType()) &&
          !isEncoded(output.get().getType()))
        output.set(bufferOf(output.get()));
    for (Operation *op : llvm::reverse(ops))
      if (op->use_empty() && op->getNumResults() &&
          (isOpTriviallyDead(op) ||
           isa<bufferization::ToMemrefOp, bufferization::ToTensorOp,
               sparse_tensor::LoadOp>(op)))
        op->erase();
    for (BlockArgument argument : body.getArguments())
      if (Value buffer = buffers.lookup(argument)) {
        argument.setType(buffer.getType());
        buffer.replaceAllUsesWith(argument);
        buffer.getDefiningOp()->erase();
      }
  }

private:
  Value replacementOf(Operation *op) {
    return TypeSwitch<Operation *, Value>(op)
        .Case([&](bufferization::ToMemrefOp op) {
          return bufferOf(op.getTensor());
        })
        .Case([&](tensor::DimOp op) {
          return sizeOf(op.getSource(), *op.getConstantIndex());
        })
        .Case([&](sparse_tensor::LvlOp op) {
          return sizeOf(op.getSource(), *op.getConstantLvlIndex());
        })
        .Case([&](sparse_tensor::ToPositionsOp op) {
          return op.getLevel() ? arrayOf(op.getTensor(), op.getLevel(), true)
                               : firstPositions(op);
        })
        .Case([&](sparse_tensor::ToCoordinatesOp op) {
          return arrayOf(op.getTensor(), op.getLevel(), false);
        })
        .Case([&](sparse_tensor::ToValuesOp op) {
          Value values =
              bufferOf(sourceOf(op.getTensor()).getComponents().back());
          if (cast<MemRefType>(values.getType()).getRank() == 1)
            return values;
          return denseView(e, values, op.getType(),
                           productOf(e, sizesOf(e, values)));
        })
        .Default(Value());
  }

  static AssembleOp sourceOf(Value tensor) {
    if (auto updated = tensor.getDefiningOp<sparse_tensor::LoadOp>())
      tensor = updated.getTensor();
    return tensor.getDefiningOp<AssembleOp>();
  }

  Value sizeOf(Value tensor, int64_t axis) {
    if (!isEncoded(tensor.getType()))
      return e.dim(bufferOf(tensor), axis);
    AssembleOp source = sourceOf(tensor);
    Size size =
        source ? mixedSizes(source.getStaticShape(), source.getShape(),
                            builder.getContext())[axis]
               : tensor.getDefiningOp<tensor::EmptyOp>().getMixedSizes()[axis];
    return getValueOrCreateConstantIndexOp(builder, e.loc, size);
  }

  Value arrayOf(Value tensor, int64_t level, bool isPositions) {
    size_t part =
        Stored{storageOf(tensor.getType())}.partOf(level, isPositions);
    return bufferOf(sourceOf(tensor).getComponents()[part]);
  }

  Value firstPositions(sparse_tensor::ToPositionsOp op) {
    Value ends = allocateOnStack(e, op.getType().getElementType(), 2);
    storeIndex(e.index(0), ends, e.index(0));
    storeIndex(e.dim(arrayOf(op.getTensor(), 0, false), 0), ends, e.index(1));
    return ends;
  }

  Value bufferOf(Value tensor) {
    if (auto view = tensor.getDefiningOp<bufferization::ToTensorOp>())
      return view.getMemref();
    if (Value known = buffers.lookup(tensor))
      return known;
    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointAfterValue(tensor);
    auto shaped = cast<ShapedType>(tensor.getType());
    auto type = MemRefType::get(shaped.getShape(), shaped.getElementType());
    Value buffer;
    if (auto empty = tensor.getDefiningOp<tensor::EmptyOp>()) {
      buffer = e.create<memref::AllocOp>(type, empty.getDynamicSizes());
    } else if (auto fill = tensor.getDefiningOp<linalg::FillOp>()) {
      buffer = bufferOf(fill.output());
      e.create<linalg::FillOp>(fill.value(), buffer);
    } else {
      buffer = e.create<bufferization::ToMemrefOp>(type, tensor);
    }
    return buffers[tensor] = buffer;
  }

  Block &body;
  OpBuilder builder;
  Emitter e;
  DenseMap<Value, Value> buffers;
};

struct SparsifyKernelsPass : impl::SparsifyKernelsBase<SparsifyKernelsPass> {
  LogicalResult initialize(MLIRContext *context) override {
    RewritePatternSet set(context);
    // Upstream's strategies would also share loops that scatter, which race.
    populateSparsificationPatterns(
        set, {SparseParallelizationStrategy::kNone, /*enableRT=*/false});
    patterns = std::move(set);
    return success();
  }

  LogicalResult sparsify(KernelOp kernel) {
    auto generics = kernel.getOps<linalg::GenericOp>();
    if (!llvm::hasSingleElement(generics))
      return success(generics.empty());
    std::optional<StringRef> along = independence(*generics.begin());
    GreedyRewriteConfig config;
    config.enableRegionSimplification = GreedySimplifyRegionLevel::Disabled;
    (void)applyPatternsAndFoldGreedily(kernel, patterns, config);
    if (!kernel.getOps<linalg::GenericOp>().empty())
      return failure();
    for (auto loop : kernel.getOps<scf::ForOp>())
      if (along)
        loop->setAttr(kIndependentAttr, StringAttr::get(&getContext(), *along));
    return success();
  }

  void runOnOperation() override {
    getOperation().walk([&](KernelOp kernel) {
      if (succeeded(sparsify(kernel)))
        return Binding(kernel).run();
      kernel.emitOpError("needs one generic that the sparsifier accepts");
      signalPassFailure();
    });
  }

  FrozenRewritePatternSet patterns;
};

} // namespace
} // namespace sparse
} // namespace mlarr
