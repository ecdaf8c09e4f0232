#include "dialect/ir/Inference.h"
#include "lowering/linalg/conversion/Scalars.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace mlarr::conversion {
namespace {

Val floatToInt64(Val x, bool isUnsigned) {
  Emitter &e = x.emitter();
  Type i64 = e.builder.getI64Type();
  Val clamped = select(x < -0x1p63, -0x1p63, x);
  Val result = select(x < 0x1p63, clamped, 0).to(i64);
  if (!isUnsigned)
    return select(x >= 0x1p63, INT64_MAX, result);
  Val isLarge = (x >= 0x1p63) & (x < 0x1p64);
  Val large = select(isLarge, x - 0x1p63, 0).to(i64) | INT64_MIN;
  return select(x >= 0x1p64, -1, select(isLarge, large, result));
}

/// The low half of `floatToInt64`. It wraps in floating point, which is exact,
/// because only AVX-512 converts vectors to 64-bit integers.
Val floatToInt32(Val x) {
  Emitter &e = x.emitter();
  Val whole = e.emit<math::TruncOp>(select(abs(x) < 0x1p63, x, 0).value());
  Val wraps = e.emit<math::RoundEvenOp>((whole * 0x1p-32).value());
  Val low = whole - wraps * 0x1p32;
  Val result = select(low >= 0x1p31, -0x1p31, low).to(e.builder.getI32Type());
  return select(x >= 0x1p63, -1, result);
}

} // namespace

Type storedType(DType dtype, MLIRContext *context) {
  return isFloat(dtype) ? elementTypeOf(dtype, context)
                        : IntegerType::get(context, 8 * itemSize(dtype));
}

Val widen(Val stored, DType dtype) {
  if (dtype == DType::Bool)
    return stored != 0;
  return isNarrowFloat(dtype) ? stored.to(stored.emitter().builder.getF32Type())
                              : stored;
}

Val narrow(Val widened, DType dtype) {
  return widened.to(storedType(dtype, widened.type().getContext()));
}

Val castElement(Val x, DType from, DType to) {
  if (from == to)
    return x;
  Builder &types = x.emitter().builder;
  x = widen(x, from);
  if (to == DType::Bool)
    return narrow(x != 0, to);
  if (isFloat(from) && isFloat(to))
    return narrow(x, to);
  if (isFloat(from))
    return narrow(itemSize(to) == 8 ? floatToInt64(x, isUnsigned(to))
                                    : floatToInt32(x),
                  to);

  Type type = storedType(to, types.getContext());
  // Through f32, a wide integer would be rounded twice.
  if (isNarrowFloat(to))
    type = itemSize(from) > 2 ? types.getF64Type() : types.getF32Type();
  return narrow(isSigned(from) ? x.to(type) : x.toUnsigned(type), to);
}

} // namespace mlarr::conversion
