// Distributions of whole numbers.

#include "lowering/linalg/random/Samplers.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

#include <numbers>

using namespace mlir;

namespace mlarr::sampling {
namespace {

/// Transformed rejection holds from this mean on. Below it, counting is quick.
constexpr double kLargeMean = 10;

/// log(k!) - (k log k - k), for k >= 1.
Val factorialRest(Val k) {
  Emitter &e = k.emitter();
  auto byProduct = [&] {
    Val one = e.constant(k.type(), 1);
    Val factorial = repeat({one, k}, [](Vals s) {
      return Pass{s[1] > 2, {s[0] * s[1], s[1] - 1}};
    })[0];
    return Vals{log(factorial) - (log(k) - 1) * k};
  };
  auto byStirling = [&] {
    Val r = 1 / (k * k);
    Val series = 1. / 12 - r * (1. / 360 - r * (1. / 1260 - r / 1680));
    return Vals{0.5 * log(2 * std::numbers::pi * k) + series / k};
  };
  return e.choose(k < 16, byProduct, byStirling)[0];
}

/// The log of a Poisson probability. The usual form subtracts terms of the size
/// of the mean; these have the size of the deviation from it.
Val logPoisson(Val k, Val mean) {
  Val deviation = k - mean;
  Val divergence = k * log1p(deviation / mean) - deviation;
  return select(k == 0, -mean, -divergence - factorialRest(k));
}

/// The constants of Hörmann's transformed rejection with squeeze (1993).
struct Hat {
  Val a, b, centre, height, squeeze;
};

/// `logWeight` is NaN or -inf outside the support.
Val transformedRejection(Generator generator, const Hat &hat,
                         function_ref<Val(Val)> logWeight) {
  return generator.repeat({hat.centre}, [&](Vals) {
    Val u = generator.uniform() - 0.5, v = generator.uniform();
    Val margin = 0.5 - abs(u);
    Val k = floor((2 * hat.a / margin + hat.b) * u + hat.centre);
    Val isInside = (margin >= 0.07) & (v <= hat.squeeze);
    Val accepted = k.emitter().choose(
        isInside, [&] { return Vals{isInside}; },
        [&] {
          Val level = log(v * hat.height / (hat.a / (margin * margin) + hat.b));
          return Vals{level < logWeight(k)};
        })[0];
    return Pass{~accepted, {k}};
  })[0];
}

} // namespace

/// Lemire's method: the upper half of a product, unless the lower half marks it
/// as one of the surplus candidates.
Val integer(Generator generator, Val low, Val high) {
  Emitter &e = low.emitter();
  Val count = high - low + 1, isEveryValue = count == 0;
  Val surplus = e.emit<arith::RemUIOp>(-count, select(isEveryValue, 1, count));
  return low + generator.repeat({low}, [&](Vals) {
    Val bits = generator.bits();
    auto product = e.create<arith::MulUIExtendedOp>(bits, count);
    return Pass{lessUnsigned(e(product.getLow()), surplus),
                {select(isEveryValue, bits, e(product.getHigh()))}};
  })[0];
}

Val poisson(Generator generator, Val rate) {
  Val mean = select(rate < INFINITY, rate, 0);
  auto byRejection = [&](Generator g) {
    Val b = 0.931 + 2.53 * sqrt(mean);
    Hat hat{-0.059 + 0.02483 * b, b, mean + 0.43, 1.1239 + 1.1328 / (b - 3.4),
            0.9277 - 3.6224 / (b - 2)};
    return transformedRejection(g, hat,
                                [&](Val k) { return logPoisson(k, mean); });
  };
  auto byCounting = [&](Generator g) {
    // Multiplying the uniform numbers adds their waits, without a logarithm
    // each.
    Val limit = exp(-mean), one = mean.emitter().constant(mean.type(), 1);
    return g.repeat({-one, one}, [&](Vals s) {
      Val product = s[1] * g.uniform();
      return Pass{product >= limit, {s[0] + 1, product}};
    })[0];
  };
  Val count = generator.finishWith(mean >= kLargeMean, byRejection, byCounting);
  return select(rate > 0, select(rate < INFINITY, count, rate),
                select(rate == 0, rate + 0, NAN));
}

Val binomial(Generator generator, Val trials, Val probability) {
  Val isValid = (trials >= 0) & (trials < INFINITY) & (probability >= 0) &
                (probability <= 1);
  Val n = select(isValid, floor(trials), 0);
  // The rarer outcome is the one that is counted.
  Val p = select(isValid, abs(min(probability, 1 - probability)), 0);
  Val mean = n * p;
  auto byRejection = [&](Generator g) {
    // Two Poisson counts with a given sum are binomial.
    auto logWeight = [&](Val k) {
      Val successes = logPoisson(k, mean);
      return successes + logPoisson(n - k, n - mean);
    };
    Val spread = sqrt(mean * (1 - p)), b = 1.15 + 2.53 * spread;
    Val atMode = logWeight(floor(mean + p));
    Hat hat{-0.0873 + 0.0248 * b + 0.01 * p, b, mean + 0.5,
            (2.83 + 5.1 / b) * spread, 0.92 - 4.2 / b};
    return transformedRejection(g, hat,
                                [&](Val k) { return logWeight(k) - atMode; });
  };
  auto byCounting = [&](Generator g) {
    Val logFailure = log1p(-p);
    Val none = n.emitter().constant(n.type(), -1);
    return g.repeat({none, n}, [&](Vals s) {
      Val wait = floor(abs(log(g.uniform()) / logFailure)) + 1;
      Val left = s[1] - wait;
      return Pass{left >= 0, {s[0] + 1, left}};
    })[0];
  };
  Val count = generator.finishWith(mean >= kLargeMean, byRejection, byCounting);
  return select(isValid, select(probability > 0.5, n - count, count), NAN);
}

} // namespace mlarr::sampling
