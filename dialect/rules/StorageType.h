// How a tensor is stored: a `sparse_tensor` encoding, without MLIR.
#pragma once

#include "dialect/rules/DType.h"
#include "dialect/rules/Dim.h"

namespace mlarr {

enum class LevelFormat { Dense, Compressed, Singleton };

const char *nameOf(LevelFormat format);

struct Level {
  int64_t axis;
  LevelFormat format;
  bool unique = true;
  /// The level holds `axis floordiv divisor` or `axis mod modulus`, if not 0.
  int64_t divisor = 0, modulus = 0;

  bool isDense() const { return format == LevelFormat::Dense; }
  bool operator==(const Level &) const = default;
};

/// An index array of a sparse tensor.
struct IndexArray {
  bool isPositions;
  int64_t level;
  DType dtype;
};

/// Coordinates are always sorted, and no entry is stored twice.
struct StorageType {
  /// None for a dense tensor.
  std::vector<Level> levels;
  DType positions = DType::Int64, coordinates = DType::Int64;

  /// Reads MLIR's syntax; empty text is dense. Throws an Error.
  static StorageType parse(std::string_view text);
  /// Equal storages give equal text.
  std::string text() const;

  bool isSparse() const { return !levels.empty(); }
  int64_t rank() const;
  /// The number of levels up to the last sparse one. The rest form a block,
  /// which each entry stores whole.
  int64_t depth() const;
  bool hasBlocks() const { return depth() < std::ssize(levels); }
  bool splitsAxes() const { return rank() < std::ssize(levels); }
  /// Some slices along one axis are stored, and stored whole.
  bool storesSlices() const { return depth() == 1 && !splitsAxes(); }
  /// MXNet's row_sparse.
  bool storesRows() const;
  /// CSR or CSC.
  bool isCompressedMatrix() const;
  /// The level of an axis that is not split.
  int64_t levelOf(int64_t axis) const;

  /// The components that precede the values.
  std::vector<IndexArray> parts() const;
  Dims levelSizes(const Dims &shape) const;

  /// The same components, as the tensor whose axis i is `axes[i]` of this one.
  StorageType transposed(std::span<const int64_t> axes) const;
  /// Dense along `axis`, then compressed along the other axes.
  StorageType compressedAlong(int64_t axis) const;
  static StorageType rows(int64_t rank);
  /// These levels, with index types that also hold those of `other`.
  StorageType widenedFor(const StorageType &other) const;

  bool operator==(const StorageType &) const = default;
};

} // namespace mlarr
