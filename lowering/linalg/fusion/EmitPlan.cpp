#include "lowering/linalg/NestBuilder.h"
#include "lowering/linalg/fusion/Plan.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace mlarr::fusion {
namespace {

Val valueOf(Emitter &e, OpFoldResult size) {
  return e(getValueOrCreateConstantIndexOp(e.builder, e.loc, size));
}

/// Writes the body of one nest by following its demands.
class NestEmitter {
public:
  explicit NestEmitter(NestBuilder &nest) : nest(nest), e(nest.e) {}

  /// Emits the demand's body, and returns what it yields. `mapping` may hold
  /// the accumulators.
  Vals compute(const Demand &demand, IRMapping mapping = {}) {
    const Body &body = *demand.body;
    if (demand.divides)
      positions[&demand] = divide(demand);
    const auto *operand = demand.operands.begin();
    for (const Read &read : body.reads)
      if (read.map)
        mapping.map(read.element, elementOf(**operand++).value());

    Block *block = body.op.getBody();
    for (Operation &op : block->without_terminator()) {
      if (auto index = dyn_cast<linalg::IndexOp>(op)) {
        mapping.map(index.getResult(),
                    positionOn(index.getDim(), demand).value());
      } else if (auto extract = dyn_cast<tensor::ExtractOp>(op)) {
        for (Value position : extract.getIndices())
          positions[&demand].push_back(e(mapping.lookupOrDefault(position)));
        mapping.map(extract.getResult(), elementOf(**operand++).value());
      } else {
        // Back ends recognize a reduction by its last ops.
        copy(op, mapping, /*mayFold=*/body.isMap);
      }
    }
    return llvm::map_to_vector(
        block->getTerminator()->getOperands(),
        [&](Value value) { return e(mapping.lookupOrDefault(value)); });
  }

  Val elementOf(const Demand &demand) {
    if (demand.same)
      return elementOf(*demand.same);
    if (auto found = elements.find(&demand); found != elements.end())
      return found->second;
    Val element = demand.body ? compute(demand).front() : load(demand);
    return elements[&demand] = element;
  }

private:
  /// Folding removes what only storing needed, such as a bool's widening.
  void copy(Operation &op, IRMapping &mapping, bool mayFold) {
    Operation *clone = e.builder.clone(op, mapping);
    SmallVector<Value> folded;
    if (mayFold && isa<arith::ArithDialect>(op.getDialect()) &&
        succeeded(e.builder.tryFold(clone, folded)))
      mapping.map(op.getResults(), folded);
  }

  Val counted(const Counter &counter) {
    return counter.isLoop() ? nest.position(counter.number)
                            : positions[counter.origin][counter.number];
  }

  Val positionIn(const AxisGroup &group) {
    Val position = counted(group.counters.front());
    for (const Counter &counter : llvm::drop_begin(group.counters)) {
      Val scaled = position * valueOf(e, counter.extent);
      position = scaled + counted(counter);
    }
    return position;
  }

  Val positionOn(int axis, const Demand &demand) {
    if (demand.divides)
      return positions[&demand][axis];
    for (const AxisGroup &group : demand.access)
      if (group.axes.front() == axis)
        return positionIn(group);
    return e.index(0);
  }

  Vals divide(const Demand &demand) {
    const Sizes &sizes = demand.body->extents;
    Vals position(sizes.size(), e.index(0));
    for (const AxisGroup &group : demand.access) {
      Val rest = positionIn(group);
      for (int axis : llvm::reverse(llvm::drop_begin(group.axes))) {
        // Back ends may compute this even in a nest without iterations.
        Val size = max(valueOf(e, sizes[axis]), 1);
        position[axis] = e.emit<arith::RemUIOp>(rest, size);
        rest = e.emit<arith::DivUIOp>(rest, size);
      }
      position[group.axes.front()] = rest;
    }
    return position;
  }

  /// Reads a stored tensor, through a view with one axis for each counter if it
  /// has other axes itself.
  Val load(const Demand &demand) {
    Value tensor = demand.tensor;
    SmallVector<const Counter *> counters;
    if (llvm::all_of(demand.access, [](const AxisGroup &group) {
          return group.axes.size() == 1 && group.counters.size() == 1;
        })) {
      counters.resize(cast<ShapedType>(tensor.getType()).getRank());
      for (const AxisGroup &group : demand.access)
        counters[group.axes.front()] = group.counters.begin();
    } else {
      for (const AxisGroup &group : demand.access)
        llvm::append_range(counters, llvm::make_pointer_range(group.counters));
      tensor = nest.outside([&] { return viewOf(tensor, counters); });
    }

    if (llvm::all_of(counters, [](auto *c) { return !c || c->isLoop(); }))
      return nest.read(tensor, llvm::map_to_vector(counters, [](auto *c) {
                         return c ? c->number : kNoLoop;
                       }));
    return nest.extract(tensor, llvm::map_to_vector(counters, [&](auto *c) {
                          return c ? counted(*c) : e.index(0);
                        }));
  }

  Value viewOf(Value tensor, ArrayRef<const Counter *> counters) {
    auto extents = llvm::map_to_vector(
        counters, [](auto *counter) { return counter->extent; });
    for (const View &view : views)
      if (view.tensor == tensor && view.extents == extents)
        return view.result;
    Vals sizes = llvm::map_to_vector(
        extents, [&](OpFoldResult extent) { return valueOf(e, extent); });
    views.push_back({tensor, extents, reshapedView(e, tensor, sizes)});
    return views.back().result;
  }

  struct View {
    Value tensor;
    SmallVector<OpFoldResult> extents;
    Value result;
  };

  NestBuilder &nest;
  Emitter &e;
  DenseMap<const Demand *, Val> elements;
  DenseMap<const Demand *, Vals> positions;
  SmallVector<View> views;
};

/// Adds the results that the nest replaces to `originals`.
linalg::GenericOp emitNest(const Nest &plan, SmallVector<Value> &originals) {
  linalg::GenericOp anchor = plan.anchor->op;
  OpBuilder builder(anchor);
  Emitter e(builder, anchor.getLoc());
  NestBuilder nest(
      e, llvm::map_to_vector(plan.anchor->extents, [&](OpFoldResult extent) {
        return valueOf(e, extent);
      }));
  NestEmitter emitter(nest);
  Vals yielded;
  for (const Demand *result : plan.results) {
    linalg::GenericOp op = result->body->op;
    llvm::append_range(originals, op.getResults());
    IRMapping accumulators;
    for (auto [running, initial] :
         llvm::zip_equal(op.getRegionOutputArgs(), op.getOutputs()))
      accumulators.map(running, nest.accumulator(initial).value());
    if (result->body->isMap)
      yielded.push_back(emitter.elementOf(*result));
    else
      yielded = emitter.compute(*result, accumulators);
  }
  linalg::GenericOp fused =
      nest.finish(yielded, anchor.getIteratorTypesArray());
  for (NamedAttribute attribute : anchor->getDiscardableAttrs())
    if (attribute.getName().strref().starts_with("mlarr."))
      fused->setAttr(attribute.getName(), attribute.getValue());
  return fused;
}

} // namespace

void emitPlan(const Plan &plan) {
  // Demands name the original tensors, so those are replaced last.
  SmallVector<Value> originals, replacements;
  for (const Nest &nest : plan.nests)
    if (nest.isFused && !nest.successor)
      llvm::append_range(replacements, emitNest(nest, originals).getResults());
  for (auto [original, fused] : llvm::zip_equal(originals, replacements))
    original.replaceAllUsesWith(fused);
}

} // namespace mlarr::fusion
