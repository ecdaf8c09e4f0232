#include "dialect/ir/Dialect.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

#include "dialect/ir/MlarrDialect.cpp.inc"

#define GET_OP_CLASSES
#include "dialect/ir/MlarrOps.cpp.inc"

void mlarr::MlarrDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "dialect/ir/MlarrOps.cpp.inc"
      >();
}

Operation *mlarr::MlarrDialect::materializeConstant(OpBuilder &builder,
                                                    Attribute value, Type type,
                                                    Location location) {
  if (auto elements = dyn_cast<ElementsAttr>(value))
    return builder.create<ConstantOp>(location, type, elements);
  return arith::ConstantOp::materialize(builder, value, type, location);
}
