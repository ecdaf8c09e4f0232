// The sparse kernels that are launches of their own.
#include "lowering/gpu/sparse/Kernels.h"
#include "lowering/gpu/threads/Team.h"
#include "lowering/sparse/Loops.h"
#include "lowering/sparse/kernels/KernelBuilder.h"

using namespace mlir;

namespace mlarr::device {
namespace {

using sparse::KernelBuilder;
using sparse::loadIndex;
using sparse::newVector;

/// The same entries as a CSR matrix; zeros inside blocks stay.
Stored byRows(const Stored &x) {
  if (x.storage.isCompressedMatrix() && x.storage.levels[0].axis == 0)
    return x;
  StorageType storage = StorageType::rows(2).compressedAlong(0);
  Exprs coordinates = sparse::axisCoordinates(x);
  for (Expr &own : coordinates)
    own = sparse::flattened(broadcastTo(own, x.valuesShape()));
  Expr values = sparse::flattened(x.values);
  if (x.storage.levels[0].axis == 0 && !x.storage.splitsAxes())
    return sparse::fromSorted(storage, x.shape, coordinates, values);
  Exprs sorted = device::sortByKeys(coordinates[0], {coordinates[1], values});
  return sparse::fromSorted(storage, x.shape, {sorted[0], sorted[1]},
                            sorted[2]);
}

} // namespace

/// A team for each element of the result. Neighbouring teams read neighbouring
/// columns of the dense rows; with few columns, a team's members read
/// neighbouring entries. Other formats are sorted into rows first, where
/// scattering would need atomics, whose order changes from run to run.
Expr multiplyByDense(const Stored &lhs, Expr rhs) {
  Stored matrix = byRows(lhs);
  KernelBuilder kernel(lhs.builder(), "matmul");
  Emitter &e = kernel.e;
  Sizes shape{lhs.shape[0], rhs.size(1)};
  Value positions = kernel.buffer(matrix.indices[0]);
  Value coordinates = kernel.buffer(matrix.indices[1]);
  Value values = kernel.buffer(matrix.values), dense = kernel.buffer(rhs);
  Val rows = kernel.size(shape[0]), columns = kernel.size(shape[1]);
  Type type = kernel.typeOf(rhs.dtype());
  Value result = newVector(e, type, rows * columns);

  TeamShape teams =
      TeamShape::across(columns, ceilDiv(e.dim(values, 0), max(rows, 1)))
          .narrowedFor(rows * columns);
  forEachTeam(e, "spmm", rows * columns, teams, [&](const Team &team) {
    Vals at = unravel(team.item, {rows, columns});
    Val begin = loadIndex(positions, at[0]);
    Val end = select(team.isActive, loadIndex(positions, at[0] + 1), 0);
    Vals sum =
        e.loop(begin + team.member, end, teams.size(), e.constant(type, 0),
               [&](Val entry, Vals before) {
                 Val row = loadIndex(coordinates, entry);
                 Val factor = e.load(values, {entry});
                 return Vals{before[0] +
                             factor * e.load(dense, {row * columns + at[1]})};
               });
    sum = team.merge(sum, [](Vals a, Vals b) { return Vals{a[0] + b[0]}; });
    e.when(team.isActive & (team.member == 0),
           [&] { e.store(sum[0], result, {team.item}); });
  });
  return reshape(kernel.finish(result, rhs.dtype())[0], shape);
}

Expr combineBlocks(ArrayRef<Expr> values, ArrayRef<Expr> slots, DType dtype,
                   const ElementFunction &function) {
  ImplicitLocOpBuilder &builder = slots[0].builder();
  Sizes shape = values[0].shape();
  shape[0] = slots[0].size(0);
  KernelBuilder kernel(builder, "blocks");
  Emitter &e = kernel.e;
  SmallVector<std::pair<Value, Value>> operands;
  for (auto [source, places] : llvm::zip_equal(values, slots))
    operands.push_back({kernel.buffer(source), kernel.buffer(places)});
  Val count = kernel.size(shape[0]);
  Val width = kernel.size(productOf(builder, ArrayRef(shape).drop_front()));
  Value result = newVector(e, kernel.typeOf(dtype), count * width);

  forEachThread(e, "blocks", {count, width}, [&](ArrayRef<Val> at) {
    Vals elements;
    for (auto [source, places] : operands) {
      Val slot = loadIndex(places, at[0]);
      elements.append(e.choose(
          slot >= 0,
          [&] { return Vals{e.load(source, {slot * width + at[1]})}; },
          [&] { return Vals{e.constant(getElementTypeOrSelf(source), 0)}; }));
    }
    e.store(function(elements), result, {at[0] * width + at[1]});
  });
  return reshape(kernel.finish(result, dtype)[0], shape);
}

} // namespace mlarr::device
