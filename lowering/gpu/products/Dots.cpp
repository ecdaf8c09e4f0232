// Sums that share no operands: thin products, and the merging of slices.

#include "lowering/gpu/products/Slices.h"
#include "lowering/gpu/threads/Launch.h"

using namespace mlir;

namespace mlarr::device {
namespace {

/// About what the largest GPUs run at once.
constexpr int64_t kBusyThreads = 1 << 17;
/// A thread loads this many terms at a time, and adds them before it widens.
constexpr int64_t kTermsAtOnce = 4;
constexpr int64_t kLeastTermsPerThread = 64;

struct Sum {
  Val begin, end;
  /// The term at a position, or 0 if that is not wanted.
  std::function<Val(Val, Val)> term;
  std::function<void(Val)> store;
};

/// Adds in `f64`, with a warp for each sum if `isWide`, and else a thread.
void launchSums(Emitter &e, StringRef name, Val count, Val isWide,
                function_ref<Sum(Val)> describe) {
  Val laneBits = select(isWide, kWarpBits, 0), lanes = 1 << laneBits;
  auto body = [&](const ThreadBlock &block, Val number) {
    Val thread = number * kBlockThreads + block.thread;
    Val lane = thread & (lanes - 1), index = thread >> laneBits;
    // A wide sum's warp takes this branch as a whole.
    e.when(index < count, [&] {
      Sum sum = describe(index);
      Type wide = e.builder.getF64Type();
      auto addTerms = [&](Val first, Vals carried) {
        Val terms = sum.term(first, e.constant(e.builder.getI1Type(), 1));
        for (int64_t n = 1; n < kTermsAtOnce; ++n) {
          Val position = first + lanes * n;
          terms = terms + sum.term(position, position < sum.end);
        }
        return Vals{carried[0] + terms.to(wide)};
      };
      Val total = e.loop(sum.begin + lane, sum.end, lanes * kTermsAtOnce,
                         {e.constant(wide, 0)}, addTerms)[0];
      total = e.loop(0, laneBits, 1, {total}, [&](Val bit, Vals carried) {
        return Vals{carried[0] + block.shuffleXor(carried[0], 1 << bit)};
      })[0];
      e.when(lane == 0, [&] { sum.store(total); });
    });
  };
  forEachBlock(e, name, ceilDiv(count << laneBits, kBlockThreads),
               kBlockThreads, body);
}

} // namespace

Slices::Slices(Emitter &e, const Multiplication &product, Val wanted,
               int64_t step)
    : e(e), product(product) {
  Val depth = max(product.k, 1);
  length = roundUp(ceilDiv(depth, max(wanted, 1)), step);
  count = ceilDiv(depth, length);
  if (count.constant() != 1)
    partials = e.alloc(product.sumType(),
                       select(count > 1, count * product.resultCount(), 0));
}

void Slices::withDestination(Val slice,
                             function_ref<void(Val, Val)> write) const {
  e.when(
      count == 1, [&] { write(e(product.result), e.index(0)); },
      [&] { write(partials, slice * product.resultCount()); });
}

void Slices::merge() const {
  Val results = product.resultCount(), result = e(product.result);
  auto describe = [&](Val index) {
    auto term = [=, this](Val slice, Val isWanted) {
      Val value = e.load(partials, {min(slice, count - 1) * results + index});
      return select(isWanted, value, 0);
    };
    auto store = [=, this](Val total) {
      e.store(total.to(product.sumType()).to(result.elementType()), result,
              {index});
    };
    return Sum{e.index(0), count, term, store};
  };
  e.when(count > 1, [&] {
    launchSums(e, "merge_slices", results, count > results, describe);
  });
}

void launchDots(Emitter &e, const Multiplication &product) {
  const Matrix &a = product.a, &b = product.b;
  // Neighbouring threads read neighbours in the larger factor.
  Type flag = e.builder.getI1Type();
  Val isAlongK = select(product.m >= product.n, e.constant(flag, a.alongK),
                        e.constant(flag, b.alongK));
  Val isWide = isAlongK & (product.k >= kWarpThreads);
  Val lanes = select(isWide, kWarpThreads, 1), results = product.resultCount();
  Slices slices(e, product,
                min(kBusyThreads / max(results * lanes, 1),
                    product.k / (lanes * kLeastTermsPerThread)),
                kWarpThreads);

  Vals grid = {slices.count, max(product.batch, 1), max(product.m, 1),
               max(product.n, 1)};
  auto describe = [&](Val index) {
    Vals point = unravel(index, grid);
    Val slice = point[0], p = point[1], i = point[2], j = point[3];
    auto reader = [&](const Matrix &factor, Val outer) {
      Displacement line = factor.outer.at(outer);
      line.offset = line.offset + factor.origin(p);
      return [&, line](Val k, Val isWanted) {
        return factor.load(factor.locate(line, factor.depth.at(k)), isWanted)
            .to(product.sumType());
      };
    };
    auto left = reader(a, i), right = reader(b, j);
    auto term = [=](Val k, Val isWanted) {
      Val x = left(k, isWanted);
      return x * right(k, isWanted);
    };
    auto store = [&, slice, offset = product.resultOffset(p, i, j)](Val total) {
      slices.withDestination(slice, [&](Val buffer, Val start) {
        e.store(total.to(product.sumType()).to(buffer.elementType()), buffer,
                {start + offset});
      });
    };
    return Sum{slices.begin(slice), slices.end(slice), term, store};
  };
  launchSums(e, "dots", slices.count * results, isWide, describe);
  slices.merge();
}

} // namespace mlarr::device
