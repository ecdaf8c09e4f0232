#include "lowering/gpu/products/Narrowing.h"

#include "lowering/gpu/threads/Device.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace mlarr::device {
namespace {

bool isAllZeros(Value tensor) {
  if (auto broadcast = tensor.getDefiningOp<BroadcastToOp>())
    return isAllZeros(broadcast.getInput());
  return matchPattern(tensor, m_AnyZeroFloat());
}

/// The dtype that the elements had before they were cast and moved about.
DType originalDType(Value tensor) {
  Operation *source = tensor.getDefiningOp();
  if (isa_and_present<BroadcastToOp, GatherOp, ReshapeOp, SliceOp, TransposeOp,
                      WindowsOp>(source))
    return originalDType(source->getOperand(0));
  if (auto padding = dyn_cast_if_present<UpdateOp>(source);
      padding && isAllZeros(padding.getInput()))
    return originalDType(padding.getValues());
  auto cast = dyn_cast_if_present<CastOp>(source);
  return conversion::dtypeOfTensor(
      cast && cast.getDtype().isF32() ? cast.getInput() : tensor);
}

} // namespace

std::optional<DType> tensorCoreDType(conversion::Converter &c, Value a,
                                     Value b) {
  if (!isForGpu(c.e.builder))
    return std::nullopt;
  DType dtype = originalDType(a);
  if (!conversion::isNarrowFloat(dtype) || originalDType(b) != dtype)
    return std::nullopt;
  return dtype;
}

} // namespace mlarr::device
