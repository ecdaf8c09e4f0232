#pragma once

#include "lowering/support/Emitter.h"

namespace mlir::linalg {
class GenericOp;
} // namespace mlir::linalg

namespace mlarr {

/// A one-dimensional view of a dense buffer. Its static size exceeds any real
/// one, so all views have one type and are passed as bare pointers.
Val flatten(Val buffer);

/// Rows of adjacent elements, `stride` apart, in a flattened buffer.
struct Rows {
  Val buffer, offset, stride;

  /// The position of an element in the buffer.
  Val at(Operand row, Operand column) const {
    return offset + stride * row + column;
  }
  /// The part that starts at this element.
  Rows from(Operand row, Operand column) const {
    return {buffer, at(row, column), stride};
  }
};

/// One operand of a product. It has the summed axis k and one outer axis: m on
/// the left, n on the right. Both are treated alike.
struct Factor {
  Rows rows;
  /// Whether the rows run along k. Otherwise they run along the outer axis.
  bool alongK;

  Factor from(Operand outer, Operand k) const {
    return {alongK ? rows.from(outer, k) : rows.from(k, outer), alongK};
  }
};

/// c[i, j] = sum over p of a[i, p] * b[j, p].
struct Product {
  Factor a, b;
  Rows c;
  Val m, n, k;
};

struct BatchAxis {
  /// A stride of 0 broadcasts.
  Val size, aStride, bStride;
};

/// Products whose dense results follow each other in one buffer.
struct BatchedProduct {
  Product first;
  llvm::SmallVector<BatchAxis> axes;

  Val count() const;
  /// The product at a row-major position in the batch.
  Product at(Val position) const;
};

/// Whether a contraction has the types and maps that `readProduct` needs.
bool isFloatProduct(mlir::linalg::GenericOp op);

/// The product overwrites its result, so a fill that only it reads is dead.
void eraseFill(mlir::linalg::GenericOp product);

/// Emits the sizes and strides of a contraction. They are constants for static
/// shapes.
BatchedProduct readProduct(Emitter &e, mlir::linalg::GenericOp op);

} // namespace mlarr
