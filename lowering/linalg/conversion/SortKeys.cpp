#include "lowering/linalg/conversion/SortKeys.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace mlarr::conversion {
namespace {

Val ascendingKey(Val element, DType dtype) {
  int64_t bits = 8 * itemSize(dtype);
  Type keyType = element.emitter().builder.getIntegerType(bits);
  if (isUnsigned(dtype))
    return element ^ llvm::minIntN(bits);
  if (!isFloat(dtype))
    return widen(element, dtype).to(keyType);
  // Negating the magnitude makes the two zeros equal.
  Val pattern = element.bitcast(keyType);
  Val magnitude = pattern & llvm::maxIntN(bits);
  Val value = widen(element, dtype);
  return select(value != value, llvm::maxIntN(bits),
                select(pattern < 0, -magnitude, magnitude));
}

} // namespace

DType keyDType(DType dtype) {
  constexpr DType bySize[] = {DType::Int8, DType::Int16, DType::Int32,
                              DType::Int64};
  return bySize[llvm::Log2_64(itemSize(dtype))];
}

Val sortKey(Val element, DType dtype, bool descending) {
  Val key = ascendingKey(element, dtype);
  return descending ? ~key : key;
}

Tensor sortKeys(Converter &c, const Tensor &input, bool descending) {
  return c.generate(keyDType(input.dtype), input.sizes, [&](NestBuilder &nest) {
    return sortKey(readBroadcast(nest, input), input.dtype, descending);
  });
}

Val bitLength(Val count) {
  Emitter &e = count.emitter();
  Val wide = count.to(e.builder.getI64Type());
  Val zeros = e.emit<math::CountLeadingZerosOp>(wide.value());
  return (64 - zeros).to(count.type());
}

} // namespace mlarr::conversion
