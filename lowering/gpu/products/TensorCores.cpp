// `mma.sync` on 2 by 2 warps, for `f16`, `bf16` and tf32.

#include "lowering/gpu/products/Cores.h"
#include "lowering/gpu/products/Instructions.h"
#include "lowering/gpu/threads/Chunks.h"
#include "lowering/gpu/threads/Launch.h"

using namespace mlir;

namespace mlarr::device {
namespace {

class TensorCores : public Cores {
public:
  TensorCores(Type type, TileLayout left, TileLayout right) {
    element = type;
    a = left;
    b = right;
    // A warp reads 8 rows of one chunk, or 4 rows of two.
    for (TileLayout *tile : {&a, &b})
      tile->twist = isReadByElement(*tile) ? 2 : 1;
    threads = 4 * kWarpThreads;
    padding = 8;
  }

  Vals multiply(Val thread, Val left, Val right, Val,
                Vals sums) const override {
    Val lane = thread % kWarpThreads;
    auto [row, column] = cornerOf(thread);
    for (int64_t step = 0; step < kDepthBytes / kStepBytes; ++step) {
      SmallVector<Vals> x = read(a, left, row, lane, step);
      SmallVector<Vals> y = read(b, right, column, lane, step);
      Val *sum = sums.begin();
      for (const Vals &first : x)
        for (const Vals &second : y)
          for (int64_t half : {0, 1})
            sum = llvm::copy(multiplyMatrices(element, first,
                                              {second[half], second[half + 2]},
                                              ArrayRef(sum, 4)),
                             sum);
    }
    return sums;
  }

  void
  forEachRun(Val thread, ArrayRef<Val> sums,
             function_ref<void(Val, Val, ArrayRef<Val>)> visit) const override {
    Val lane = thread % kWarpThreads;
    auto [row, column] = cornerOf(thread);
    row = row + lane / 4;
    column = column + lane % 4 * 2;
    for (int64_t i = 0; i < a.outer / 2; i += kFragmentRows)
      for (int64_t j = 0; j < b.outer / 2; j += 8)
        for (int64_t half : {0, 8}) {
          visit(row + (i + half), column + j, sums.take_front(2));
          sums = sums.drop_front(2);
        }
  }

private:
  /// A fragment is 16 outer positions by this much of k, in four registers:
  /// first for both halves of the former, and then of the latter.
  static constexpr int64_t kFragmentRows = 16, kStepBytes = 32;

  /// `ldmatrix` transposes only elements of 16 bits.
  static bool isReadByElement(const TileLayout &tile) {
    return !tile.alongK && tile.itemBytes == 4;
  }

  /// Where the quarter of a thread's warp starts.
  std::pair<Val, Val> cornerOf(Val thread) const {
    Val warp = thread / kWarpThreads;
    return {warp / 2 * (a.outer / 2), warp % 2 * (b.outer / 2)};
  }

  Vals readFragment(const TileLayout &tile, Val address, Val corner, Val lane,
                    int64_t outer, int64_t step) const {
    if (tile.alongK) {
      Val first = tile.at(corner + lane % 16, lane / 16);
      return loadMatrices(address + tile.moved(first, outer, 2 * step), false);
    }
    if (!isReadByElement(tile)) {
      Val first = tile.at(lane % 8 + lane / 16 * 8, corner / 8 + lane / 8 % 2);
      return loadMatrices(address + tile.moved(first, 16 * step, outer / 8),
                          true);
    }
    Val first = tile.at(lane % 4, corner / 4 + lane / 16) + lane / 4 % 4 * 4;
    Vals fragment;
    for (int64_t k : {0, 4})
      for (int64_t half : {0, 8})
        fragment.append(loadShared(
            address + tile.moved(first, 8 * step + k, (outer + half) / 4),
            lane.type(), 1));
    return fragment;
  }

  SmallVector<Vals> read(const TileLayout &tile, Val address, Val corner,
                         Val lane, int64_t step) const {
    SmallVector<Vals> fragments;
    for (int64_t outer = 0; outer < tile.outer / 2; outer += kFragmentRows) {
      Vals fragment = readFragment(tile, address, corner, lane, outer, step);
      // The tensor cores would truncate, which biases a long sum.
      fragments.push_back(element.isF32()
                              ? llvm::map_to_vector(fragment, roundToTf32)
                              : fragment);
    }
    return fragments;
  }
};

} // namespace

std::unique_ptr<Cores> tensorCores(Type element, TileLayout a, TileLayout b) {
  return std::make_unique<TensorCores>(element, a, b);
}

} // namespace mlarr::device
