#pragma once

#include "lowering/gemm/Product.h"
#include "lowering/support/Target.h"

#include "mlir/IR/SymbolTable.h"

namespace mlarr {

/// The sizes that fit a product to the registers and caches, in elements.
struct Blocking {
  Blocking(const Target &target, mlir::Type element);

  int64_t lanes, cacheLine;
  /// The register tile has `stripRows` rows of `panelVectors` accumulators.
  int64_t stripRows, panelVectors, panelColumns;
  /// The block of the right factor that is packed to stay in the L2 cache.
  int64_t blockDepth, blockColumns;
  /// How many rows of a transposed left factor are packed at a time.
  int64_t packedRows;
  /// The most results that one matrix-vector task keeps in the L1 cache: a
  /// multiple of both sides of the register tile.
  int64_t vectorLength;

  /// The distance between packed panels. One spare row keeps it from being a
  /// power of two, which would put all panels into the same cache sets.
  template <typename Depth>
  static Depth panelSize(Depth depth, int64_t width) {
    return (depth + 1) * width;
  }
  /// Scratch memory holds a register tile, the right block, then the left one.
  int64_t rightBlockOffset() const { return stripRows * panelColumns; }
  int64_t leftBlockOffset() const {
    return rightBlockOffset() + panelSize(blockDepth, blockColumns);
  }
  int64_t scratchSize() const {
    return leftBlockOffset() + panelSize(blockDepth, packedRows);
  }
};

/// Emits the products of one element type.
class GemmEmitter : public Emitter {
public:
  GemmEmitter(mlir::OpBuilder &builder, mlir::Location loc,
              const Target &target, mlir::Type element,
              mlir::SymbolTable &symbols)
      : Emitter(builder, loc), target(target), element(element),
        blocking(target, element), symbols(symbols) {}

  /// Calls the private function `name`, and has `body` define it if the module
  /// lacks it. While `body` runs, each of `arguments` is the function's
  /// parameter. So `body` must use no other value from outside. Kernels link
  /// the functions that `defineGemmRoutines` reaches instead of compiling them,
  /// so the name, the element type and the target must determine the body.
  void outline(const llvm::Twine &name, llvm::ArrayRef<Val *> arguments,
               llvm::function_ref<void()> body);

  /// `a * b + c` on vectors, fused if the target can.
  Val mulAdd(Val a, Val b, Val c);
  Vals zeroVectors(int64_t count);
  /// Starts to fetch an element into the L2 cache. It may lie outside `buffer`.
  void prefetch(Val buffer, Val position);

  const Target target;
  const mlir::Type element;
  const Blocking blocking;

private:
  mlir::SymbolTable &symbols;
};

} // namespace mlarr
