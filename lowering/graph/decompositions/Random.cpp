// Counter-based random numbers, as elementwise ops on positions.
#include "lowering/graph/decompositions/Decompositions.h"
#include "lowering/support/Philox.h"

#include <numbers>

using namespace mlir;

namespace mlarr {
namespace {

/// Each element's four random words of 32 bits, as `ui64`.
template <typename Op>
std::array<Expr, 4> randomWords(Op op, Expr key) {
  ImplicitLocOpBuilder &builder = key.builder();
  auto keyPart = [&](int64_t index) {
    Size offset = builder.getIndexAttr(index), one = builder.getIndexAttr(1);
    return reshape(sliceAxis(key, 0, offset, one), {});
  };
  Expr seed = keyPart(0), stream = keyPart(1);
  Sizes shape = mixedSizes(op.getStaticShape(), op.getShape(), op.getContext());
  return philox(castTo(positions(builder, shape), DType::UInt64), stream, seed,
                [](Expr x) { return x >> 32; });
}

DType arithmeticDType(Value result) {
  return dtypeOfTensor(result) == DType::Float64 ? DType::Float64
                                                 : DType::Float32;
}

/// Uniform in (0, 1] with 62 bits, so even an `f32` resolves the values near 0
/// that make a distribution's tail.
Expr positiveUniform(Expr coarse, Expr fine, DType dtype) {
  // CPUs convert signed integers of 32 bits fastest.
  auto digit = [&](Expr word) {
    return castTo(castTo(word >> 1, DType::Int32), dtype);
  };
  Expr fraction = (digit(fine) + 0.5) * 0x1p-31;
  return (digit(coarse) + fraction) * 0x1p-31;
}

Exprs randomBits(RandomBitsOp op, const Exprs &in) {
  std::array words = randomWords(op, in[0]);
  return {dtypeOfTensor(op) == DType::UInt32 ? words[0]
                                             : words[0] | (words[1] << 32)};
}

/// Takes only as many bits as the type holds, so that nothing rounds up to 1.
Exprs randomUniform(RandomUniformOp op, const Exprs &in) {
  int precision = cast<FloatType>(op.getDtype()).getFPMantissaWidth();
  bool wide = precision > 32;
  int width = wide ? 64 : 32;
  Expr bits = apply<RandomBitsOp>(in[0], op.getShape(), op.getStaticShape(),
                                  in[0].builder().getIntegerType(width, false));
  // CPUs convert signed integers faster.
  Expr steps =
      castTo(bits >> (width - precision), wide ? DType::Int64 : DType::Int32);
  return {castTo(steps, arithmeticDType(op)) * std::ldexp(1.0, -precision)};
}

Exprs randomBetween(RandomBetweenOp op, const Exprs &in) {
  DType dtype = dtypeOfTensor(op);
  Expr low = castTo(in[1], dtype), high = castTo(in[2], dtype);
  // The distance between the halves cannot overflow.
  Expr start = widened(low) * 0.5, end = widened(high) * 0.5;
  Expr share = apply<RandomUniformOp>(in[0], op.getShape(), op.getStaticShape(),
                                      start.type().getElementType());
  Expr exact = (share * (end - start) + start) * 2;
  Expr result = castTo(exact, dtype);
  // Rounding toward `low` gives each 16-bit float the interval that it starts.
  if (dtype != exact.dtype()) {
    Expr rounded = widened(result);
    Expr overshoots = where(low<high, rounded> exact, rounded < exact);
    result = where(overshoots, apply<NextafterOp>(result, low), result);
  }
  return {where(isEqual(result, high), apply<NextafterOp>(high, low), result)};
}

/// The Box-Muller transform.
Exprs randomNormal(RandomNormalOp op, const Exprs &in) {
  std::array words = randomWords(op, in[0]);
  DType dtype = arithmeticDType(op);
  Expr radius = sqrt(-2 * log(positiveUniform(words[0], words[1], dtype)));
  Expr angle = std::numbers::pi * positiveUniform(words[2], words[3], dtype);
  return {radius * apply<CosOp>(angle)};
}

/// One bit picks the side of the median, so both tails have full precision.
Exprs randomExponential(RandomExponentialOp op, const Exprs &in) {
  std::array words = randomWords(op, in[0]);
  Expr tail = 0.5 * positiveUniform(words[0], words[1], arithmeticDType(op));
  Expr upper = log(tail), lower = apply<Log1pOp>(-tail);
  return {-where(isEqual(words[2] & 1, 0), upper, lower)};
}

} // namespace

void addRandomDecompositions(Decompositions &table) {
  table.add(randomBits);
  table.add(randomUniform);
  table.add(randomBetween);
  table.add(randomNormal);
  table.add(randomExponential);
}

} // namespace mlarr
