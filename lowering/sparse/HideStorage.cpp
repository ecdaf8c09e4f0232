#include "dialect/rules/Error.h"
#include "lowering/sparse/Encodings.h"
#include "lowering/sparse/Passes.h"

using namespace mlir;

namespace mlarr {

#define GEN_PASS_DEF_HIDESTORAGE
#include "lowering/sparse/Passes.h.inc"

namespace sparse {
namespace {

void dropEncodings(ValueRange values) {
  for (Value value : values)
    if (isEncoded(value.getType()))
      value.setType(withStorage(value.getType(), {}));
}

void hideStorage(func::FuncOp function) {
  Builder builder(function);
  auto textOf = [&](Type type) {
    return builder.getStringAttr(storageOf(type).text());
  };
  for (auto [number, type] : llvm::enumerate(function.getArgumentTypes()))
    if (isEncoded(type))
      function.setArgAttr(number, kStorageAttr, textOf(type));
  for (auto [number, type] : llvm::enumerate(function.getResultTypes()))
    if (isEncoded(type))
      function.setResultAttr(number, kStorageAttr, textOf(type));

  function.walk([](Block *block) {
    dropEncodings(block->getArguments());
    for (Operation &op : *block)
      dropEncodings(op.getResults());
  });
  Block &body = function.front();
  function.setType(builder.getFunctionType(
      body.getArgumentTypes(), body.getTerminator()->getOperandTypes()));
}

struct HideStoragePass : impl::HideStorageBase<HideStoragePass> {
  void runOnOperation() override {
    for (auto function : getOperation().getOps<func::FuncOp>()) {
      try {
        if (!function.isExternal())
          hideStorage(function);
      } catch (const Error &error) {
        function.emitError(error.what());
        return signalPassFailure();
      }
    }
  }
};

} // namespace
} // namespace sparse
} // namespace mlarr
