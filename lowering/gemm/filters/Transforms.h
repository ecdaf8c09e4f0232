// Winograd's F(4x4, 3x3): a tile of 4 by 4 results takes 36 multiplications for
// each channel and filter, where the windows take 144.
#pragma once

#include "lowering/gemm/GemmEmitter.h"

namespace mlarr {

inline constexpr int64_t kTileSide = 4, kPatchSide = 6;
inline constexpr int64_t kPoints = kPatchSide * kPatchSide;

/// A square of cells. A cell's elements come in groups of `kPanelWidth`.
struct Grid {
  Val buffer, offset, rowStride, columnStride, groupStride;

  Val at(Operand row, Operand column) const {
    return offset + rowStride * row + columnStride * column;
  }
  Grid from(Operand row, Operand column) const {
    return {buffer, at(row, column), rowStride, columnStride, groupStride};
  }
  llvm::SmallVector<Val *> arguments() {
    return {&buffer, &offset, &rowStride, &columnStride, &groupStride};
  }
};

/// `Cotangent` is the adjoint of `Result`, and `Gradient` that of `Weight`.
enum class Transform { Input, Weight, Result, Cotangent, Gradient };

int64_t sideBefore(Transform transform);
int64_t sideAfter(Transform transform);

/// `Result` and `Gradient` also keep watch on what they write. If any of it is
/// not finite, they leave NaN in the first vector of `from.buffer`.
void emitTransform(GemmEmitter &e, Transform transform, Grid from, Grid to,
                   Val groups);

/// Copies `count` adjacent elements of each cell.
void emitCopyCells(GemmEmitter &e, Grid from, Grid to, Val rows, Val columns,
                   Val count);

} // namespace mlarr
