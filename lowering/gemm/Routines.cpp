// A routine is defined where it is first called, so a throwaway function calls
// them all.

#include "lowering/gemm/Routines.h"

#include "lowering/gemm/Kernels.h"
#include "lowering/gemm/filters/Filters.h"
#include "lowering/gemm/integer/IntegerFilters.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace mlir;

namespace mlarr {
namespace {

void callEveryRoutine(GemmEmitter &e) {
  Val size = e.index(1), buffer = flatten(e.alloc(e.element, size));
  Rows rows = {buffer, size, size};
  for (bool leftAlongK : {false, true})
    for (bool rightAlongK : {false, true}) {
      Product p = {
          {rows, leftAlongK}, {rows, rightAlongK}, rows, size, size, size};
      emitPackedProduct(e, p, buffer);
      if (leftAlongK)
        emitVectorProducts(e, p, buffer);
    }
  emitSumOfSlices(e, buffer, size, size, buffer);

  FilterAxis axis = {size, size, size, size, size, size};
  Filtering f = {buffer, buffer, buffer, size, size, size, {axis, axis, axis}};
  emitDirectFilter(e, f);
  emitDirectGradient(e, f);
  if (e.element.isF32()) {
    emitWinogradFilter(e, f);
    emitWinogradGradient(e, f);
  }
}

void callIntegerRoutines(GemmEmitter &e) {
  Val size = e.index(1);
  auto buffer = [&](Type element) { return flatten(e.alloc(element, size)); };
  FilterAxis axis = {size, size, size, size, size, size};
  Filtering f = {buffer(e.element),
                 buffer(e.builder.getI8Type()),
                 buffer(e.builder.getF32Type()),
                 size,
                 size,
                 size,
                 {axis, axis, axis}};
  emitIntegerFilter(e, f);
  emitIntegerWinograd(e, f);
}

} // namespace

void defineGemmRoutines(ModuleOp module, const Target &target) {
  SymbolTable symbols(module);
  auto builder = OpBuilder::atBlockEnd(module.getBody());
  auto caller = builder.create<func::FuncOp>(module.getLoc(), "caller",
                                             builder.getFunctionType({}, {}));
  builder.setInsertionPointToStart(caller.addEntryBlock());
  for (Type element : {builder.getF32Type(), builder.getF64Type()}) {
    GemmEmitter e(builder, module.getLoc(), target, element, symbols);
    callEveryRoutine(e);
  }
  GemmEmitter e(builder, module.getLoc(), target, builder.getI16Type(),
                symbols);
  callIntegerRoutines(e);
  caller.erase();
}

} // namespace mlarr
