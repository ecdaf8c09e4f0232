// Fused multiply-adds on a square of 16 by 16 threads, for `f32` and `f64`.

#include "lowering/gpu/products/Cores.h"
#include "lowering/gpu/products/Instructions.h"
#include "lowering/gpu/threads/Chunks.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace mlarr::device {
namespace {

class ScalarCores : public Cores {
public:
  ScalarCores(Type type, TileLayout left, TileLayout right)
      : lanes(kVectorBytes / left.itemBytes) {
    element = type;
    a = left;
    b = right;
    a.twist = a.alongK;
    b.twist = b.alongK;
    threads = kSide * kSide;
    padding = a.alongK ? kSide : lanes;
  }

  Vals multiply(Val thread, Val left, Val right, Val depth,
                Vals sums) const override {
    Emitter &e = thread.emitter();
    Val steps = ceilDiv(depth, lanes).to(e.builder.getIndexType());
    return e.loop(0, steps, 1, sums, [&](Val counter, Vals next) {
      Val step = counter.to(thread.type());
      SmallVector<Vals> x = read(a, left, thread / kSide, step);
      SmallVector<Vals> y = read(b, right, thread % kSide, step);
      for (int64_t k = 0; k < lanes; ++k) {
        Val *sum = next.begin();
        for (Val first : x[k])
          for (Val second : y[k]) {
            *sum = e(e.create<math::FmaOp>(first, second, *sum));
            ++sum;
          }
      }
      return next;
    });
  }

  void
  forEachRun(Val thread, ArrayRef<Val> sums,
             function_ref<void(Val, Val, ArrayRef<Val>)> visit) const override {
    int64_t columns = b.outer / kSide, length = runOf(b);
    for (int64_t first = 0; first < std::ssize(sums); first += length)
      visit(outerOf(a, thread / kSide, first / columns),
            outerOf(b, thread % kSide, first % columns),
            sums.slice(first, length));
  }

private:
  static constexpr int64_t kSide = 16;

  /// Threads take turns along the outer axis, in runs of what one load gives.
  int64_t runOf(const TileLayout &tile) const {
    return tile.alongK ? 1 : lanes;
  }
  Val outerOf(const TileLayout &tile, Val place, int64_t number) const {
    int64_t run = runOf(tile);
    return place * run + (number / run * run * kSide + number % run);
  }

  /// For each k of a step, the thread's elements.
  SmallVector<Vals> read(const TileLayout &tile, Val address, Val place,
                         Val step) const {
    SmallVector<Vals> result(lanes);
    Val first = address + (tile.alongK ? tile.at(place, step)
                                       : tile.at(step * lanes, place));
    for (int64_t outer = 0; outer < tile.outer; outer += kSide * runOf(tile))
      if (tile.alongK) {
        Vals run = loadShared(first + outer * tile.rowBytes(), element, lanes);
        for (int64_t k = 0; k < lanes; ++k)
          result[k].push_back(run[k]);
      } else {
        for (int64_t k = 0; k < lanes; ++k)
          result[k].append(
              loadShared(first + (k * tile.rowBytes() + outer * tile.itemBytes),
                         element, lanes));
      }
    return result;
  }

  int64_t lanes;
};

} // namespace

std::unique_ptr<Cores> scalarCores(Type element, TileLayout a, TileLayout b) {
  return std::make_unique<ScalarCores>(element, a, b);
}

} // namespace mlarr::device
