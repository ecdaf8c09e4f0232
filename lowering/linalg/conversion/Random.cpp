// The random primitives: nests in which each element runs a sampler.

#include "lowering/linalg/conversion/Converter.h"
#include "lowering/linalg/random/Samplers.h"

using namespace mlir;

namespace mlarr::conversion {
namespace {

/// `sampler` takes a generator and the parameters, and computes in `working`.
template <typename Op, typename... Parameters>
Tensor sample(Converter &c, Op op, DType working,
              Val (*sampler)(sampling::Generator, Parameters...)) {
  Vals sizes = c.sizes(op.getStaticShape(), op.getShape());
  DType dtype = dtypeOfTensor(op.getResult());
  return c.generate(dtype, sizes, [&](NestBuilder &nest) {
    Val position = nest.e.index(0);
    for (auto [loop, size] : llvm::enumerate(sizes))
      position = nest.position(loop) + position * size;
    Value key = c[op.getKey()].value;
    Val seed = nest.extract(key, {nest.e.index(0)});
    Val stream = nest.extract(key, {nest.e.index(1)});
    sampling::Generator generator(position.to(seed.type()), stream, seed);

    std::array<Val, sizeof...(Parameters)> parameters;
    for (auto [number, parameter] : llvm::enumerate(parameters)) {
      Tensor tensor = c[op->getOperand(number + 1)];
      parameter =
          castElement(readBroadcast(nest, tensor), tensor.dtype, working);
    }
    Val result = std::apply(
        [&](auto... each) { return sampler(generator, each...); }, parameters);
    return castElement(result, working, dtype);
  });
}

} // namespace

Tensor convert(Converter &c, RandomIntegerOp op) {
  bool isNatural = isUnsigned(dtypeOfTensor(op.getLow()));
  return sample(c, op, isNatural ? DType::UInt64 : DType::Int64,
                sampling::integer);
}

Tensor convert(Converter &c, RandomLogGammaOp op) {
  return sample(c, op, DType::Float64, sampling::logGamma);
}

Tensor convert(Converter &c, RandomPoissonOp op) {
  return sample(c, op, DType::Float64, sampling::poisson);
}

Tensor convert(Converter &c, RandomBinomialOp op) {
  return sample(c, op, DType::Float64, sampling::binomial);
}

} // namespace mlarr::conversion
