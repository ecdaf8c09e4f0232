// Every decision here is emitted as arithmetic on the sizes. For static shapes
// it folds, and only the chosen path is left.

#include "lowering/gemm/Schedule.h"

#include "lowering/cpu/Tasks.h"
#include "lowering/gemm/Cut.h"
#include "lowering/gemm/Kernels.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace mlarr {
namespace {

/// With more rows than this, packing the right factor pays.
constexpr int64_t kMaxVectorRows = 3;

/// Each tile reads or packs its factors anew, so tiles should be large. Within
/// these bounds, there are enough of them to keep the threads busy.
constexpr int64_t kWantedTiles = 16, kWantedColumnParts = 4;
constexpr int64_t kMinTileRows = 128, kMaxTileRows = 768;
constexpr int64_t kMinTileColumns = 64;
/// The bound on rows when the columns are too few to cut.
constexpr int64_t kMinNarrowTileRows = 64;

/// A long sum with few results is cut into slices of k, whose partial results
/// are added in f64. That feeds the threads and bounds the rounding error.
constexpr int64_t kSliceDepth = 2048, kRowSumSliceDepth = 256;
constexpr int64_t kMaxPartialResults = 1 << 18;

/// A task of a product has more to set up than others.
constexpr int64_t kProductTaskCost = 2 * kTaskCost;

Cut cutIntoTiles(Val extent, Val wanted, Operand minSize, Operand maxSize,
                 int64_t multiple) {
  Val parts = min(extent / minSize, wanted);
  parts = max(parts, ceilDiv(extent, maxSize));
  // An even number shares out better.
  return cut(extent, select(parts > 1, roundUp(parts, 2), parts), multiple);
}

struct Plan {
  /// The paths that need no packing; at most one holds.
  Val oneColumn, fewRows;
  Cut rows, columns, slices;
  /// The number of elements in all results.
  Val results;
};

/// Holds if the factor can be read as rows along k.
Val isVector(const Factor &factor, Val outer) {
  return ((outer == 1) & (factor.rows.stride == 1)) | factor.alongK;
}

Plan makePlan(const Blocking &b, const BatchedProduct &products,
              bool isSerial) {
  const Product &p = products.first;
  Plan plan;
  plan.oneColumn = (p.n == 1) & isVector(p.b, p.n);
  plan.fewRows = (p.m <= kMaxVectorRows) & isVector(p.a, p.m) & ~plan.oneColumn;
  plan.results = products.count() * p.m * p.n;

  // A sum of rows streams best over whole rows, so only k is cut for it.
  Val sumsRows = (plan.oneColumn & !p.a.alongK) | (plan.fewRows & !p.b.alongK);
  Val wanted =
      select(sumsRows | isSerial, 0, kWantedTiles / max(products.count(), 1));
  // Packing the left factor too takes wider tiles to pay off.
  int64_t minColumns = p.a.alongK ? kMinTileColumns : 2 * kMinTileColumns;
  plan.columns = cutIntoTiles(
      p.n, min(wanted, kWantedColumnParts), minColumns,
      select(plan.fewRows, b.vectorLength, b.blockColumns), b.panelColumns);
  Val minRows =
      select(plan.columns.count == 1, kMinNarrowTileRows, kMinTileRows);
  plan.rows =
      cutIntoTiles(p.m, wanted / plan.columns.count, minRows,
                   select(sumsRows, b.vectorLength, kMaxTileRows), b.stripRows);
  Val slices = min(p.k / select(sumsRows, kRowSumSliceDepth, kSliceDepth),
                   kMaxPartialResults / max(plan.results, 1));
  plan.slices = isSerial ? Cut{p.k, max(p.k, 1), p.k.emitter().index(1)}
                         : cut(p.k, slices, b.lanes);
  return plan;
}

void emitTile(GemmEmitter &e, const Plan &plan, const Product &p, Val scratch) {
  e.when(
      plan.oneColumn,
      [&] {
        // One column of results is also one row of the transposed product.
        Product transposed = {p.b, p.a, p.c, p.n, p.m, p.k};
        emitVectorProducts(e, transposed, scratch);
      },
      [&] {
        e.when(
            plan.fewRows, [&] { emitVectorProducts(e, p, scratch); },
            [&] { emitPackedProduct(e, p, scratch); });
      });
}

/// Tiles are numbered by slice, batch position, row and column.
Product tileAt(const Plan &plan, const BatchedProduct &products, Val number) {
  auto takeDigit = [&](Val base) {
    Val digit = number % base;
    number = number / base;
    return digit;
  };
  Val column = takeDigit(plan.columns.count);
  Val row = takeDigit(plan.rows.count);
  Product p = products.at(takeDigit(max(products.count(), 1)));
  Val slice = number;
  Val i = plan.rows.start(row), j = plan.columns.start(column);
  Val k = plan.slices.start(slice);
  return {p.a.from(i, k),
          p.b.from(j, k),
          p.c.from(i, slice * plan.results + j),
          plan.rows.length(row),
          plan.columns.length(column),
          plan.slices.length(slice)};
}

/// Computes every tile into `destination`, one dense result for each slice.
void emitTiles(GemmEmitter &e, const Plan &plan, BatchedProduct products,
               Val destination) {
  const Product &p = products.first;
  products.first.c.buffer = destination;
  Val tiles = select(plan.results == 0, 0,
                     plan.slices.count * products.count() * plan.rows.count *
                         plan.columns.count);
  // The added terms stand for the work around the arithmetic.
  Val tileCost = (min(p.m, plan.rows.size) + 4) *
                 (min(p.n, plan.columns.size) + 4) * (plan.slices.size + 16) /
                 e.blocking.lanes;
  Val group = ceilDiv(kProductTaskCost, tileCost);
  e.parallel(ceilDiv(tiles, group), kTaskCost, [&](Val task) {
    auto type = MemRefType::get({e.blocking.scratchSize()}, e.element);
    Val scratch = flatten(e(e.create<memref::AllocOp>(type)));
    e.loop(task * group, min((task + 1) * group, tiles), 1, [&](Val number) {
      emitTile(e, plan, tileAt(plan, products, number), scratch);
    });
  });
}

} // namespace

void emitSumOfSlices(GemmEmitter &e, Val partials, Val slices, Val results,
                     Val destination) {
  e.outline("sum_slices", {&partials, &slices, &results, &destination}, [&] {
    Type f64 = e.builder.getF64Type();
    int64_t lanes = e.blocking.lanes;
    e.loop(0, results, lanes, [&](Val i) {
      Val mask = e.firstLanes(results - i, lanes);
      Val zero = e.constant(vectorOf(f64, lanes), 0);
      Val total = e.loop(0, slices, 1, zero, [&](Val slice, Vals sum) {
        Val part = e.loadMasked(partials, {slice * results + i}, mask);
        return Vals{sum[0] + part.to(f64)};
      })[0];
      e.storeMasked(total.to(e.element), destination, {i}, mask);
    });
  });
}

void sumOverSlices(GemmEmitter &e, Val slices, Val results, Val destination,
                   function_ref<void(Val)> body) {
  Val sliced = slices > 1;
  if (sliced.constant() == 0)
    return body(destination);
  Val partials =
      flatten(e.alloc(e.element, select(sliced, slices * results, 0)));
  body(select(sliced, partials, destination));
  e.when(sliced,
         [&] { emitSumOfSlices(e, partials, slices, results, destination); });
}

void emitProducts(GemmEmitter &e, const BatchedProduct &products) {
  Plan plan = makePlan(e.blocking, products, isInTask(e));
  sumOverSlices(e, plan.slices.count, plan.results, products.first.c.buffer,
                [&](Val partials) { emitTiles(e, plan, products, partials); });
}

} // namespace mlarr
