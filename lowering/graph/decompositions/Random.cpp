// Counter-based random numbers, as elementwise ops on positions.
#include "lowering/graph/decompositions/Decompositions.h"

using namespace mlir;

namespace mlarr {
namespace {

// Words of 32 bits are held in `ui64`, where a product keeps both its halves.
Expr low(Expr x) { return x & 0xFFFFFFFF; }
Expr high(Expr x) { return x >> 32; }

/// The first two of the four words of Philox4x32-10.
std::pair<Expr, Expr> philox(Expr position, Expr stream, Expr seed) {
  constexpr int kRounds = 10;
  constexpr uint32_t kMultipliers[] = {0xD2511F53, 0xCD9E8D57};
  constexpr uint32_t kKeySteps[] = {0x9E3779B9, 0xBB67AE85};

  std::array words{low(position), high(position), low(stream), high(stream)};
  std::array key{low(seed), high(seed)};
  for (int round = 0; round < kRounds; ++round) {
    Expr first = words[0] * kMultipliers[0],
         second = words[2] * kMultipliers[1];
    words = {high(second) ^ words[1] ^ key[0], low(second),
             high(first) ^ words[3] ^ key[1], low(first)};
    key = {low(key[0] + kKeySteps[0]), low(key[1] + kKeySteps[1])};
  }
  return {words[0], words[1]};
}

Exprs randomBits(RandomBitsOp op, const Exprs &in) {
  ImplicitLocOpBuilder &builder = in[0].builder();
  auto keyPart = [&](int64_t index) {
    Size offset = builder.getIndexAttr(index), one = builder.getIndexAttr(1);
    return reshape(sliceAxis(in[0], 0, offset, one), {});
  };
  Expr seed = keyPart(0), stream = keyPart(1);
  Sizes shape = mixedSizes(op.getStaticShape(), op.getShape(), op.getContext());
  auto [first, second] =
      philox(castTo(positions(builder, shape), DType::UInt64), stream, seed);
  return {dtypeOfTensor(op) == DType::UInt32 ? first : first | (second << 32)};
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
  return {castTo(steps, wide ? DType::Float64 : DType::Float32) *
          std::ldexp(1.0, -precision)};
}

} // namespace

void addRandomDecompositions(Decompositions &table) {
  table.add(randomBits);
  table.add(randomUniform);
}

} // namespace mlarr
