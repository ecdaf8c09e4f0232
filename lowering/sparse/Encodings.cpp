#include "lowering/sparse/Encodings.h"

#include "dialect/ir/Expr.h"

#include "mlir/AsmParser/AsmParser.h"

using namespace mlir;

namespace mlarr::sparse {

bool isEncoded(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor && tensor.getEncoding();
}

StorageType storageOf(Type type) {
  std::string text;
  if (isEncoded(type))
    llvm::raw_string_ostream(text)
        << cast<RankedTensorType>(type).getEncoding();
  return StorageType::parse(text);
}

Type withStorage(Type tensor, const StorageType &storage) {
  auto type = cast<RankedTensorType>(tensor);
  Attribute encoding;
  if (storage.isSparse())
    encoding = parseAttribute(storage.text(), type.getContext());
  return RankedTensorType::get(type.getShape(), type.getElementType(),
                               encoding);
}

std::vector<StorageType> operandStorages(Operation *op) {
  std::vector<StorageType> storages;
  for (Type type : op->getOperandTypes())
    if (!type.isIndex())
      storages.push_back(storageOf(type));
  return storages;
}

std::vector<Known> operandValues(Operation *op) {
  std::vector<Known> values;
  for (Value operand : op->getOperands())
    if (!operand.getType().isIndex())
      values.push_back(uniformValue(operand).value_or(kUnknown));
  return values;
}

const OpInfo *infoOf(Operation *op) {
  return isa_and_present<MlarrDialect>(op->getDialect())
             ? findOp(op->getName().stripDialect())
             : nullptr;
}

bool namesStorage(Operation *op) {
  return op->hasAttr("storage") && infoOf(op);
}

bool usesStorage(Operation *root) {
  auto visit = [](Operation *op) {
    auto function = dyn_cast<func::FuncOp>(op);
    bool uses = function ? llvm::any_of(function.getArgumentTypes(), isEncoded)
                         : llvm::any_of(op->getResultTypes(), isEncoded);
    return uses || namesStorage(op) ? WalkResult::interrupt()
                                    : WalkResult::advance();
  };
  return root->walk(visit).wasInterrupted();
}

} // namespace mlarr::sparse
