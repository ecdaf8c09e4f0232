#include "dialect/ir/Dialect.h"

#include "dialect/ir/MlarrDialect.cpp.inc"

#define GET_OP_CLASSES
#include "dialect/ir/MlarrOps.cpp.inc"

void mlarr::MlarrDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "dialect/ir/MlarrOps.cpp.inc"
      >();
}
