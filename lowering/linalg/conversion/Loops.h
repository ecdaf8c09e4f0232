// Loops on flat buffers, for the ops that linalg cannot express.
#pragma once

#include "lowering/linalg/conversion/Converter.h"

namespace mlarr::conversion {

/// About how many elements a task should visit. No strip is wider.
inline constexpr int64_t kElementsPerTask = 32768;

/// The elements of `tensor` in row-major order, to be read only.
mlir::Value flatBuffer(Converter &c, const Tensor &tensor);
/// A flat buffer to fill and then pass to `asTensor`.
mlir::Value newBuffer(Converter &c, DType dtype, llvm::ArrayRef<Val> sizes);
/// Like `newBuffer`, with the elements of `tensor`.
mlir::Value copyOf(Converter &c, Tensor tensor);
Tensor asTensor(Converter &c, mlir::Value buffer, DType dtype,
                llvm::ArrayRef<Val> sizes);

/// Adjacent columns of one row.
struct Strip {
  Val row, first, width;
};

/// Covers a grid with strips, in parallel. `body` visits `depth` elements for
/// each column of its strip.
void forEachStrip(Emitter &e, Val rows, Val columns, Val depth,
                  llvm::function_ref<void(Strip)> body);

/// Covers `count` positions with vectors of `element`, and the rest with
/// scalars, for which `lanes` is 0.
void forEachVector(Val count, mlir::Type element,
                   llvm::function_ref<void(Val position, int64_t lanes)> body);
/// A scalar for 0 lanes.
Val loadLanes(mlir::Value buffer, Val offset, int64_t lanes);

} // namespace mlarr::conversion
