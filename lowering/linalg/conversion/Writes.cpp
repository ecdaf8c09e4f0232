// Ops that write parts of a buffer. An update or a scatter copies its input
// first. The copy goes away where the input's memory can be reused, and then
// the op costs only what it writes.

#include "lowering/gpu/ops/Ops.h"
#include "lowering/linalg/conversion/Loops.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace mlarr::conversion {
namespace {

/// Evenly spaced elements of a flat buffer.
struct Run {
  Value buffer;
  Val offset, step;

  Val at(Val position) const { return position * step + offset; }
};

/// Stores `length` elements, or adds them if a dtype to add in is given.
void writeRun(Run to, Run from, Val length,
              std::optional<DType> adding = std::nullopt) {
  Emitter &e = length.emitter();
  bool repeats = from.step.constant() == 0;
  auto write = [&](Val position, int64_t lanes) {
    Val value = loadLanes(from.buffer, from.at(position), repeats ? 0 : lanes)
                    .broadcast(lanes);
    Val target = to.at(position);
    if (adding) {
      Val old = widen(loadLanes(to.buffer, target, lanes), *adding);
      value = narrow(add(old, widen(value, *adding), *adding), *adding);
    }
    e.store(value, to.buffer, {target});
  };
  if (isUnit(to.step) && (repeats || isUnit(from.step)))
    forEachVector(length, getElementTypeOrSelf(to.buffer), write);
  else
    e.loop(0, length, 1, [&](Val position) { write(position, 0); });
}

/// An axis of a window, with its steps in the target and in the values.
struct WindowAxis {
  Val size, to, from;
};

/// Whether a step of `outer` is known to be `size` steps of `inner`.
bool continues(Val outer, Val inner, Val size) {
  return inner.constant() == 0 ? outer.constant() == 0
                               : areSameSize(outer, size * inner);
}

/// Leaves out axes of size 1 and merges those that are contiguous.
SmallVector<WindowAxis> windowAxes(Emitter &e, const Window &window,
                                   ArrayRef<Val> targetStrides,
                                   const Tensor &values) {
  Vals valueSteps(window.sizes.size(), e.index(0));
  for (auto [loop, stride] :
       llvm::zip_equal(broadcastLoops(values.sizes, window.sizes.size()),
                       denseStrides(e, values.sizes)))
    if (loop != kNoLoop)
      valueSteps[loop] = stride;

  SmallVector<WindowAxis> axes;
  for (auto [size, step, stride, from] : llvm::zip_equal(
           window.sizes, window.strides, targetStrides, valueSteps)) {
    if (isUnit(size))
      continue;
    WindowAxis axis{size, stride * step, from};
    if (!axes.empty() && continues(axes.back().to, axis.to, size) &&
        continues(axes.back().from, from, size))
      axis.size = axes.pop_back_val().size * size;
    axes.push_back(axis);
  }
  if (axes.empty())
    axes.push_back({e.index(1), e.index(1), e.index(0)});
  return axes;
}

void launchWindow(Value target, Val origin, Value source,
                  ArrayRef<WindowAxis> outer, WindowAxis inner) {
  Emitter &e = origin.emitter();
  Vals grid, targetSteps, sourceSteps;
  for (const WindowAxis &axis : outer) {
    grid.push_back(axis.size);
    targetSteps.push_back(axis.to);
    sourceSteps.push_back(axis.from);
  }
  grid.push_back(inner.size);
  device::copyRows(e, grid, {target, origin, inner.to},
                   {source, e.index(0), inner.from}, targetSteps, sourceSteps);
}

void writeWindow(Value target, Val origin, Value source,
                 SmallVector<WindowAxis> outer) {
  Emitter &e = origin.emitter();
  WindowAxis inner = outer.pop_back_val();
  if (device::isForGpu(e.builder))
    return launchWindow(target, origin, source, outer, inner);
  Val rows = e.index(1);
  for (const WindowAxis &axis : outer)
    rows = axis.size * rows;

  forEachStrip(e, rows, inner.size, e.index(1), [&](Strip strip) {
    Run to{target, strip.first * inner.to + origin, inner.to};
    Run from{source, strip.first * inner.from, inner.from};
    Val rest = strip.row;
    for (const WindowAxis &axis : llvm::reverse(outer)) {
      Val position = rest;
      if (&axis != outer.begin()) {
        Val size = max(axis.size, 1);
        position = rest % size;
        rest = rest / size;
      }
      to.offset = position * axis.to + to.offset;
      from.offset = position * axis.from + from.offset;
    }
    writeRun(to, from, strip.width);
  });
}

/// The module's function that copies a dense matrix into some columns of
/// another. A loop for each of hundreds of parts would take long to compile.
func::FuncOp blockCopier(Converter &c, DType dtype) {
  auto module =
      c.e.builder.getBlock()->getParent()->getParentOfType<ModuleOp>();
  std::string name = "mlarr.copy_block." + std::string(nameOf(dtype));
  if (auto existing = module.lookupSymbol<func::FuncOp>(name))
    return existing;

  OpBuilder builder = OpBuilder::atBlockEnd(module.getBody());
  Emitter e(builder, c.e.loc);
  Type buffer = MemRefType::get({ShapedType::kDynamic}, c.typeOf(dtype));
  Type index = builder.getIndexType();
  auto function = e.create<func::FuncOp>(
      name, builder.getFunctionType(
                {buffer, buffer, index, index, index, index}, {}));
  function.setPrivate();
  builder.setInsertionPointToStart(function.addEntryBlock());
  Vals arguments = e.wrap(function.getArguments());
  Val target = arguments[0], source = arguments[1], rows = arguments[2];
  Val width = arguments[3], firstColumn = arguments[4], columns = arguments[5];
  Val one = e.index(1);
  writeWindow(target, firstColumn, source,
              {{rows, columns, width}, {width, one, one}});
  e.create<func::ReturnOp>();
  return function;
}

/// The row-major positions that `indices` address on axes of the given sizes.
Tensor flatIndices(Converter &c, ArrayRef<Tensor> indices,
                   ArrayRef<Val> sizes) {
  Vals shape = broadcastShape(indices);
  return c.generate(DType::Int64, shape, [&](NestBuilder &nest) {
    Val flat = c.e.index(0);
    for (auto [index, size] : llvm::zip_equal(indices, sizes))
      flat = flat * size + clampIndex(readBroadcast(nest, index), size);
    return flat.to(c.typeOf(DType::Int64));
  });
}

/// Flattens each group of axes to one axis. `values` are broadcast to the
/// group unless they are the same all over it; then that axis has size 1.
Tensor flattenGroups(Converter &c, const Tensor &values,
                     ArrayRef<ArrayRef<Val>> groups) {
  Val unit = c.e.index(1);
  ArrayRef<Val> remaining = values.sizes;
  Vals expanded, flat;
  for (ArrayRef<Val> group : llvm::reverse(groups)) {
    ArrayRef<Val> own = remaining.take_back(group.size());
    remaining = remaining.drop_back(own.size());
    Vals sizes =
        llvm::all_of(own, isUnit) ? Vals(group.size(), unit) : Vals(group);
    expanded.insert(expanded.begin(), sizes.begin(), sizes.end());
    flat.insert(flat.begin(), productOf(c.e, sizes));
  }
  return c.reshape(c.broadcast(values, expanded), flat);
}

} // namespace

void writeRow(Converter &c, Value buffer, Val row, const Tensor &values) {
  Val count = values.count(c.e), one = c.e.index(1);
  writeWindow(buffer, row * count, flatBuffer(c, values), {{count, one, one}});
}

Tensor updateByCopying(Converter &c, const Tensor &input, const Window &window,
                       const Tensor &values) {
  Vals strides = denseStrides(c.e, input.sizes);
  Val origin = c.e.index(0);
  for (auto [offset, stride] : llvm::zip_equal(window.offsets, strides))
    origin = offset * stride + origin;
  Value result = copyOf(c, input);
  writeWindow(result, origin, flatBuffer(c, values),
              windowAxes(c.e, window, strides, values));
  return asTensor(c, result, input.dtype, input.sizes);
}

Tensor concatenateByCopying(Converter &c, ArrayRef<Tensor> parts, int axis,
                            ArrayRef<Val> sizes) {
  // Each part is a block of columns in a matrix.
  Emitter &e = c.e;
  DType dtype = parts.front().dtype;
  Value result = newBuffer(c, dtype, sizes);
  Val rows = productOf(e, sizes.take_front(axis));
  Val inner = productOf(e, sizes.drop_front(axis + 1));
  Val columns = sizes[axis] * inner, firstColumn = e.index(0);
  func::FuncOp copier = blockCopier(c, dtype);
  auto withDynamicSize = [&](Value buffer) {
    return e.emit<memref::CastOp>(copier.getArgument(0).getType(), buffer);
  };
  Val target = withDynamicSize(result);
  for (const Tensor &part : parts) {
    Val source = withDynamicSize(flatBuffer(c, part));
    Val width = part.sizes[axis] * inner;
    e.create<func::CallOp>(copier, Emitter::unwrap({target, source, rows, width,
                                                    firstColumn, columns}));
    firstColumn = width + firstColumn;
  }
  return asTensor(c, result, dtype, sizes);
}

/// Tasks split the axes that are not indexed, and each goes through all the
/// indices in order. So no two tasks write the same element.
Tensor convert(Converter &c, ScatterOp op) {
  Emitter &e = c.e;
  Tensor input = c[op.getInput()];
  ArrayRef<Val> sizes = input.sizes;
  ArrayRef<Val> before = sizes.take_front(op.getAxis());
  ArrayRef<Val> indexed = sizes.slice(before.size(), op.getIndices().size());
  ArrayRef<Val> after = sizes.drop_front(before.size() + indexed.size());
  Tensor indices = flatIndices(c, c[ValueRange(op.getIndices())], indexed);
  Tensor values = flattenGroups(c, c.beforeBroadcast(op.getValues()),
                                {before, indices.sizes, after});
  Vals steps = denseStrides(e, values.sizes);
  for (auto [step, size] : llvm::zip_equal(steps, values.sizes))
    if (isUnit(size))
      step = e.index(0);

  Value positions = flatBuffer(c, indices), source = flatBuffer(c, values);
  Value result = copyOf(c, input);
  Val count = indices.count(e), length = productOf(e, indexed);
  Val columns = productOf(e, after);
  auto adding = op.getAccumulate() ? std::optional(input.dtype) : std::nullopt;
  Val rows = productOf(e, before);
  if (device::gpuOf(op)) {
    device::scatter(e, {result, positions, source, rows, length, columns, count,
                        steps, adding});
    return asTensor(c, result, input.dtype, sizes);
  }
  forEachStrip(e, rows, columns, count, [&](Strip strip) {
    Val start = strip.row * steps[0] + strip.first * steps[2];
    e.loop(0, count, 1, [&](Val number) {
      Val position = e.load(positions, {number}).to(number.type());
      Val offset = (strip.row * length + position) * columns + strip.first;
      Run from{source, number * steps[1] + start, steps[2]};
      writeRun({result, offset, e.index(1)}, from, strip.width, adding);
    });
  });
  return asTensor(c, result, input.dtype, sizes);
}

} // namespace mlarr::conversion
