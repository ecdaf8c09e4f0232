#include "lowering/linalg/NestBuilder.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using utils::IteratorType;

namespace mlarr {

LoopList consecutiveLoops(int count, int first) {
  return llvm::to_vector<4>(llvm::seq(first, first + count));
}

bool areSameSize(Val a, Val b) {
  return a.value() == b.value() ||
         (a.constant() && a.constant() == b.constant());
}

RankedTensorType tensorTypeOf(ArrayRef<Val> sizes, Type element) {
  auto shape = llvm::map_to_vector(sizes, [](Val size) {
    return size.constant().value_or(ShapedType::kDynamic);
  });
  return RankedTensorType::get(shape, element);
}

Value emptyTensor(Emitter &e, ArrayRef<Val> sizes, Type element) {
  SmallVector<Value> dynamicSizes;
  llvm::copy_if(sizes, std::back_inserter(dynamicSizes),
                [](Val size) { return !size.constant(); });
  return e.create<tensor::EmptyOp>(tensorTypeOf(sizes, element), dynamicSizes);
}

Value reshapedView(Emitter &e, Value tensor, ArrayRef<Val> sizes) {
  if (auto view = tensor.getDefiningOp<tensor::ReshapeOp>())
    tensor = view.getSource();
  RankedTensorType type = tensorTypeOf(sizes, getElementTypeOrSelf(tensor));
  if (type == tensor.getType() && (type.hasStaticShape() || sizes.size() == 1))
    return tensor;
  Value shape = e.create<tensor::FromElementsOp>(
      RankedTensorType::get(type.getRank(), e.builder.getIndexType()),
      Emitter::unwrap(sizes));
  return e.create<tensor::ReshapeOp>(type, tensor, shape);
}

SmallVector<Block *> tensorBlocks(Operation *function) {
  SmallVector<Block *> blocks;
  function->walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (op != function && !isa<scf::WhileOp, scf::IfOp>(op))
      return WalkResult::skip();
    for (Region &region : op->getRegions())
      llvm::append_range(blocks, llvm::make_pointer_range(region));
    return WalkResult::advance();
  });
  std::ranges::reverse(blocks);
  return blocks;
}

void eraseDeadOps(Block &block) {
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block)))
    if (isOpTriviallyDead(&op))
      op.erase();
}

NestBuilder::NestBuilder(Emitter &e, ArrayRef<Val> extents)
    : e(e), extents(extents), place(e.builder.saveInsertionPoint()),
      body(std::make_unique<Block>()), positions(extents.size()) {
  e.builder.setInsertionPointToEnd(body.get());
}

Val NestBuilder::position(int loop) {
  if (loop == kNoLoop || isUnit(extents[loop]))
    return e.index(0);
  if (!positions[loop].value())
    positions[loop] = e(e.create<linalg::IndexOp>(loop));
  return positions[loop];
}

AffineMap NestBuilder::mapOf(ArrayRef<int> loops) const {
  auto results = llvm::map_to_vector(loops, [&](int loop) {
    return loop == kNoLoop ? e.builder.getAffineConstantExpr(0)
                           : e.builder.getAffineDimExpr(loop);
  });
  return AffineMap::get(extents.size(), 0, results, e.builder.getContext());
}

Val NestBuilder::read(Value tensor, ArrayRef<int> loops) {
  AffineMap map = mapOf(loops);
  for (auto [number, input] : llvm::enumerate(inputs))
    if (input == tensor && inputMaps[number] == map)
      return e(body->getArgument(number));
  inputs.push_back(tensor);
  inputMaps.push_back(map);
  return e(body->insertArgument(inputs.size() - 1, getElementTypeOrSelf(tensor),
                                e.loc));
}

Val NestBuilder::extract(Value tensor, ArrayRef<Val> position) {
  return e(e.create<tensor::ExtractOp>(tensor, Emitter::unwrap(position)));
}

Val NestBuilder::accumulator(Value initial) {
  outputs.push_back(initial);
  return e(body->addArgument(getElementTypeOrSelf(initial), e.loc));
}

void NestBuilder::dropUnusedInputs() {
  for (size_t number = inputs.size(); number-- > 0;) {
    if (!body->getArgument(number).use_empty())
      continue;
    body->eraseArgument(number);
    inputs.erase(inputs.begin() + number);
    inputMaps.erase(inputMaps.begin() + number);
  }
}

/// Linalg takes each loop's extent from an operand. Loops that have none get a
/// tensor whose first axis is empty, so that it takes no memory.
void NestBuilder::boundLoops(AffineMap resultMap) {
  LoopList loops = {kNoLoop};
  Vals sizes = {Val()};
  for (auto [loop, extent] : llvm::enumerate(extents)) {
    auto bounds = [&](AffineMap map) { return map.isFunctionOfDim(loop); };
    if (!bounds(resultMap) && llvm::none_of(inputMaps, bounds)) {
      loops.push_back(loop);
      sizes.push_back(extent);
    }
  }
  if (loops.size() == 1)
    return;
  sizes[0] = e.index(0);
  read(emptyTensor(e, sizes, e.builder.getI8Type()), loops);
}

linalg::GenericOp NestBuilder::finish(ArrayRef<Val> elements) {
  for (Val element : elements)
    accumulator(
        outside([&] { return emptyTensor(e, extents, element.type()); }));
  return finish(elements, SmallVector<IteratorType>(extents.size(),
                                                    IteratorType::parallel));
}

linalg::GenericOp NestBuilder::finish(ArrayRef<Val> next,
                                      ArrayRef<IteratorType> iterators) {
  e.create<linalg::YieldOp>(Emitter::unwrap(next));
  e.builder.restoreInsertionPoint(place);
  eraseDeadOps(*body);
  dropUnusedInputs();

  LoopList parallelLoops = consecutiveLoops(extents.size());
  llvm::erase_if(parallelLoops, [&](int loop) {
    return iterators[loop] != IteratorType::parallel;
  });
  AffineMap resultMap = mapOf(parallelLoops);
  boundLoops(resultMap);
  SmallVector<AffineMap> maps = inputMaps;
  maps.append(outputs.size(), resultMap);
  auto op = e.create<linalg::GenericOp>(TypeRange(ValueRange(outputs)), inputs,
                                        outputs, maps, iterators);
  op.getRegion().push_back(body.release());
  return op;
}

} // namespace mlarr
