#include "lowering/gemm/GemmEmitter.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace mlarr {

Blocking::Blocking(const Target &target, Type element) {
  int64_t bits = element.getIntOrFloatBitWidth();
  lanes = target.lanes(bits);
  cacheLine = 512 / bits;
  // Six rows leave four of sixteen registers for the operands. Each row also
  // takes an address register, so more than eight do not pay.
  stripRows = target.vectorRegisters >= 32 ? 8 : 6;
  panelVectors = 2;
  panelColumns = panelVectors * lanes;
  // A block of 288 KiB leaves room in an L2 cache of 512 KiB.
  blockDepth = 384;
  blockColumns = 192 * 32 / bits;
  // CPUs with the widest vectors have an L2 cache of 1 MiB or more.
  packedRows = target.vectorBits >= 512 ? 96 : 48;
  vectorLength = 2304;
}

void GemmEmitter::outline(const Twine &name, ArrayRef<Val *> arguments,
                          function_ref<void()> body) {
  std::string symbol =
      ("mlarr.gemm." + name + (element.isInteger() ? ".i" : ".f") +
       Twine(element.getIntOrFloatBitWidth()))
          .str();
  SmallVector<Value> passed;
  for (Val *argument : arguments)
    passed.push_back(*argument);

  auto callee = symbols.lookup<func::FuncOp>(symbol);
  if (!callee) {
    callee = func::FuncOp::create(
        loc, symbol, builder.getFunctionType(ValueRange(passed), {}));
    callee.setPrivate();
    callee->setAttr("llvm.bareptr", builder.getUnitAttr());
    symbols.insert(callee);
    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointToStart(callee.addEntryBlock());
    auto bind = [&](ValueRange values) {
      for (auto [argument, value] : llvm::zip_equal(arguments, values))
        *argument = (*this)(value);
    };
    bind(callee.getArguments());
    body();
    create<func::ReturnOp>();
    bind(passed);
  }
  create<func::CallOp>(callee, passed);
}

Val GemmEmitter::mulAdd(Val a, Val b, Val c) {
  return emit<vector::FMAOp>(a, b, c);
}

Vals GemmEmitter::zeroVectors(int64_t count) {
  return Vals(count, constant(vectorOf(element, blocking.lanes), 0));
}

void GemmEmitter::prefetch(Val buffer, Val position) {
  create<memref::PrefetchOp>(buffer, position.value(), /*isWrite=*/false,
                             /*localityHint=*/2, /*isDataCache=*/true);
}

} // namespace mlarr
