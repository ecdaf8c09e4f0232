#include "dialect/ir/Sizes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace mlarr {
namespace {

template <typename Op>
Size combine(ImplicitLocOpBuilder &builder, Size a, Size b) {
  Value lhs = asValue(builder, a), rhs = asValue(builder, b);
  Value result = builder.createOrFold<Op>(lhs, rhs);
  return a.is<Attribute>() && b.is<Attribute>() ? getAsOpFoldResult(result)
                                                : result;
}

} // namespace

Sizes mixedSizes(ArrayRef<int64_t> statics, ValueRange dynamics,
                 MLIRContext *context) {
  Builder builder(context);
  return getMixedValues(statics, dynamics, builder);
}

std::pair<SmallVector<int64_t>, SmallVector<Value>>
splitSizes(ArrayRef<Size> sizes) {
  SmallVector<int64_t> statics;
  SmallVector<Value> dynamics;
  dispatchIndexOpFoldResults(sizes, dynamics, statics);
  return {statics, dynamics};
}

Value asValue(ImplicitLocOpBuilder &builder, Size size) {
  if (auto value = size.dyn_cast<Value>())
    return value;
  return builder.create<arith::ConstantIndexOp>(*getConstantIntValue(size));
}

Size addSizes(ImplicitLocOpBuilder &builder, Size a, Size b) {
  return combine<arith::AddIOp>(builder, a, b);
}

Size multiplySizes(ImplicitLocOpBuilder &builder, Size a, Size b) {
  return combine<arith::MulIOp>(builder, a, b);
}

Size divideSize(ImplicitLocOpBuilder &builder, Size size, int64_t divisor) {
  return combine<arith::DivUIOp>(builder, size, builder.getIndexAttr(divisor));
}

Size productOf(ImplicitLocOpBuilder &builder, ArrayRef<Size> sizes) {
  Size total = builder.getIndexAttr(1);
  for (Size size : sizes)
    total = multiplySizes(builder, total, size);
  return total;
}

} // namespace mlarr
