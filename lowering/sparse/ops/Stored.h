// A tensor as its components, and the dense ops that read and build them.
#pragma once

#include "dialect/ir/Expr.h"
#include "dialect/rules/StorageType.h"

namespace mlarr::sparse {

/// A dense tensor has no levels and no indices, and is its own `values`.
struct Stored {
  StorageType storage;
  Sizes shape = {};
  /// In the order of `storage.parts()`.
  Exprs indices = {};
  Expr values = {};

  static Stored dense(Expr tensor) { return {{}, tensor.shape(), {}, tensor}; }

  mlir::ImplicitLocOpBuilder &builder() const { return values.builder(); }
  int64_t rank() const { return shape.size(); }
  int64_t depth() const { return storage.depth(); }
  Size count() const { return indices.back().size(0); }
  Sizes levelSizes() const;
  /// The count, then the sizes of a block.
  Sizes valuesShape() const;
  /// Where `indices` has this array of a level.
  size_t partOf(int64_t level, bool isPositions) const;

  Stored withValues(Expr others) const;
  Stored transposed(Axes axes) const;
  bool sharesPattern(const Stored &other) const;
};

// Levels.cpp. Coordinates are `i64`, and a key is the row-major position of an
// entry in the levels above the blocks.

Sizes levelSizesOf(mlir::ImplicitLocOpBuilder &builder,
                   const StorageType &storage, llvm::ArrayRef<Size> shape);
inline Expr asIndex(Expr x) { return castTo(x, DType::Int64); }
Expr clipped(Expr index, Size size);
Size toSize(Expr scalar);
Expr flattened(Expr x);
/// With `count` more axes of size 1.
Expr withTrailingAxes(Expr x, int64_t count);
Expr truePositions(Expr flags);
/// Whether each element of a vector differs from the one before it.
Expr startsRun(Expr sorted);
/// For each flag, how many are true up to it, less one.
Expr runNumbers(Expr starts);
/// Fails at run time if `total`, their last, does not fit.
Expr narrowedPositions(Expr positions, Size total, DType dtype);

/// For each level above the blocks, a vector with each entry's coordinate.
Exprs levelCoordinates(const Stored &x);
/// For each axis, coordinates that broadcast to the values.
Exprs axisCoordinates(const Stored &x);
/// For each level, from the coordinates on each axis.
Exprs toLevels(const StorageType &storage, llvm::ArrayRef<Expr> coordinates);
Expr keysOf(llvm::ArrayRef<Expr> coordinates, llvm::ArrayRef<Size> levelSizes);

/// Builds the levels for entries that are sorted and distinct.
Stored fromSorted(const StorageType &storage, llvm::ArrayRef<Size> shape,
                  llvm::ArrayRef<Expr> coordinates, Expr values);
Stored fromKeys(const StorageType &storage, llvm::ArrayRef<Size> shape,
                Expr keys, Expr values);
/// The entries whose flag is true.
Stored filtered(const Stored &x, Expr flags);

// Conversions.cpp

Stored convert(const Stored &x, const StorageType &storage);
Expr toDense(const Stored &x);
/// Sorts the entries and adds repeated ones. `coordinates` address the leading
/// axes, and `values` have the shape (entries, other axes...).
Stored fromEntries(const StorageType &storage, llvm::ArrayRef<Size> shape,
                   Exprs coordinates, Expr values);
/// Like `fromSorted`, for distinct entries in any order.
Stored fromUnsorted(const StorageType &storage, llvm::ArrayRef<Size> shape,
                    llvm::ArrayRef<Expr> coordinates, Expr values);
/// The distinct keys, ascending, and the place of each key among them.
std::pair<Expr, Expr> rankKeys(Expr keys, Size bound);

// Layout.cpp

/// The elements at coordinates on every axis, which broadcast together.
Expr elementsAt(const Stored &x, llvm::ArrayRef<Expr> coordinates);
/// The dense rows of a row_sparse tensor, for an index of any shape.
Expr rowsAt(const Stored &x, Expr rows);
/// The rows of a CSR matrix, or the columns of a CSC one, for a vector.
Stored linesAt(const Stored &x, Expr lines);
Stored sliceOf(Stored x, const StridedWindow &window);
Stored concatenation(llvm::ArrayRef<Stored> parts, int64_t axis);

// Products.cpp

Stored product(const Stored &lhs, const Stored &rhs, const StorageType &result);
/// The values of `lhs @ rhs` at the entries of `pattern`.
Expr sampledProduct(Expr lhs, Expr rhs, const Stored &pattern);
/// `op` is a sum or a norm.
Stored total(mlir::Operation *op, const Stored &x, const StorageType &result);

} // namespace mlarr::sparse
