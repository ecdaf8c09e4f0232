// Matrix products and convolutions in one form, which says only where each
// element of the two factors is.
#pragma once

#include "dialect/ir/Sliding.h"
#include "lowering/support/Emitter.h"

namespace mlir::linalg {
class GenericOp;
} // namespace mlir::linalg

namespace mlarr::device {

/// What one index of a factor adds to an element's position. The two are apart
/// so that a thread can compute the fixed one outside its loop.
struct Displacement {
  Val offset;
  /// Along the image's padded axes.
  Vals coordinates;
};

struct MatrixAxis {
  Val size;
  std::function<Displacement(Val)> at;
};

struct MatrixElement {
  Val offset;
  /// Otherwise the element is 0, and the offset means nothing.
  Val isStored;
};

/// A factor, with the summed axis k and an outer one: m on the left, and n on
/// the right.
struct Matrix {
  /// Flat.
  mlir::Value buffer;
  MatrixAxis outer, depth;
  /// Whether neighbours in memory are neighbours along k, or the outer axis.
  bool alongK;
  /// Whether that axis consists of aligned runs of 16 bytes.
  Val isAligned;
  /// Where each product of the batch starts.
  std::function<Val(Val)> origin;
  /// The sizes that the coordinates must be below.
  Vals bounds;

  mlir::Type element() const;
  MatrixElement locate(const Displacement &i, const Displacement &k) const;
  /// Reads 0 unless `isWanted`.
  Val load(MatrixElement place, Val isWanted) const;
};

/// result[p, row(i), j] = sum over k of a[p, i, k] * b[p, j, k].
struct Multiplication {
  Matrix a, b;
  /// Flat and dense.
  mlir::Value result;
  Val batch, m, n, k;
  std::function<Val(Val)> row = [](Val i) { return i; };

  /// `f32`, or `f64`.
  mlir::Type sumType() const;
  Val resultCount() const { return batch * m * n; }
  Val resultOffset(Val p, Val i, Val j) const {
    return (p * m + row(i)) * n + j;
  }
};

/// What a `mlarr.filter_call` holds, but the factors may have 16 bits.
struct FilterCall {
  mlir::Value input, factor, output;
  Vals sizes;
  bool isGradient;
  Sliding sliding;
};

Multiplication readContraction(Emitter &e, mlir::linalg::GenericOp op);
Multiplication readFilter(Emitter &e, const FilterCall &call);

/// A block for each tile of the result.
void launchTiles(Emitter &e, const Multiplication &product);
/// A thread or a warp for each element of the result.
void launchDots(Emitter &e, const Multiplication &product);

} // namespace mlarr::device
