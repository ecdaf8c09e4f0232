#include "dialect/rules/Error.h"
#include "lowering/sparse/Encodings.h"
#include "lowering/sparse/Passes.h"
#include "lowering/sparse/ops/Lowering.h"

using namespace mlir;

namespace mlarr {

#define GEN_PASS_DEF_LOWERSPARSEOPS
#include "lowering/sparse/Passes.h.inc"

namespace sparse {
namespace {

/// How many values stand for the first `count` of these.
int64_t expandedCount(TypeRange types, int64_t count) {
  int64_t total = 0;
  for (Type type : types.take_front(count))
    total += isEncoded(type) ? storageOf(type).parts().size() + 2 : 1;
  return total;
}

void recountSplit(func::FuncOp function) {
  auto request = function->getAttrOfType<DictionaryAttr>("mlarr.split");
  if (!request)
    return;
  NamedAttrList entries(request);
  auto recount = [&](StringRef name, TypeRange types) {
    if (auto count = request.getAs<IntegerAttr>(name))
      entries.set(name, IntegerAttr::get(count.getType(),
                                         expandedCount(types, count.getInt())));
  };
  recount("inputs", function.getArgumentTypes());
  recount("outputs", function.getResultTypes());
  function->setAttr("mlarr.split",
                    entries.getDictionary(function.getContext()));
}

/// Adds the components and the extent after a sparse argument.
Stored expandArgument(ImplicitLocOpBuilder &builder, func::FuncOp function,
                      BlockArgument argument) {
  auto type = cast<RankedTensorType>(argument.getType());
  unsigned next = argument.getArgNumber();
  DictionaryAttr attributes = function.getArgAttrDict(next);
  auto add = [&](ArrayRef<int64_t> shape, Type element) {
    function.insertArgument(++next, RankedTensorType::get(shape, element),
                            attributes, argument.getLoc());
    return Expr(builder, function.getArgument(next));
  };

  Stored x{storageOf(type)};
  for (const IndexArray &part : x.storage.parts())
    x.indices.push_back(add(ShapedType::kDynamic,
                            elementTypeOf(part.dtype, builder.getContext())));
  SmallVector<int64_t> values{ShapedType::kDynamic}, extent{0};
  for (const Level &level : llvm::drop_begin(x.storage.levels, x.depth())) {
    int64_t size = type.getDimSize(level.axis);
    if (level.divisor && !ShapedType::isDynamic(size))
      size /= level.divisor;
    values.push_back(level.modulus ? level.modulus : size);
  }
  x.values = add(values, type.getElementType());
  llvm::append_range(extent, type.getShape());
  x.shape = add(extent, builder.getI1Type()).shape();
  x.shape.erase(x.shape.begin());
  return x;
}

void expandResults(Lowering &lowering, func::FuncOp function) {
  ImplicitLocOpBuilder &builder = lowering.builder;
  Operation *end = function.front().getTerminator();
  builder.setInsertionPoint(end);
  SmallVector<Value> results;
  SmallVector<DictionaryAttr> attributes;
  for (OpOperand &result : end->getOpOperands()) {
    Stored x = lowering[result.get()];
    llvm::append_range(results, x.indices);
    results.push_back(x.values);
    if (x.storage.isSparse()) {
      x.shape.insert(x.shape.begin(), builder.getIndexAttr(0));
      results.push_back(broadcastTo(scalar(builder, DType::Bool, 0), x.shape));
    }
    attributes.resize(results.size(),
                      function.getResultAttrDict(result.getOperandNumber()));
  }
  end->setOperands(results);
  function.setType(builder.getFunctionType(function.getArgumentTypes(),
                                           end->getOperandTypes()));
  function.setAllResultAttrs(attributes);
}

void lowerFunction(ImplicitLocOpBuilder &builder, func::FuncOp function) {
  SmallVector<Operation *> ops;
  function.getBody().walk([&](Operation *op) {
    if (!isa<func::ReturnOp>(op) &&
        (namesStorage(op) || llvm::any_of(op->getOperandTypes(), isEncoded)))
      ops.push_back(op);
  });
  recountSplit(function);
  Lowering lowering(builder, function);
  builder.setInsertionPointToStart(&function.front());
  for (BlockArgument argument : llvm::to_vector(function.getArguments()))
    if (isEncoded(argument.getType()))
      lowering.define(argument, expandArgument(builder, function, argument));

  for (Operation *op : ops) {
    builder.setInsertionPoint(op);
    builder.setLoc(op->getLoc());
    lowering.lower(op);
  }
  expandResults(lowering, function);
  for (Operation *op : llvm::reverse(ops))
    op->erase();
  BitVector replaced;
  for (Type type : function.getArgumentTypes())
    replaced.push_back(isEncoded(type));
  function.eraseArguments(replaced);
}

struct LowerSparseOpsPass : impl::LowerSparseOpsBase<LowerSparseOpsPass> {
  void runOnOperation() override {
    for (auto function : getOperation().getOps<func::FuncOp>()) {
      ImplicitLocOpBuilder builder(function.getLoc(), &getContext());
      try {
        if (!function.isExternal())
          lowerFunction(builder, function);
      } catch (const Error &error) {
        emitError(builder.getLoc(), error.what());
        return signalPassFailure();
      }
    }
  }
};

} // namespace
} // namespace sparse
} // namespace mlarr
