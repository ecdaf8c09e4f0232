// The primitives that linalg cannot express, as launches on flat buffers.
#pragma once

#include "lowering/gpu/threads/Chunks.h"
#include "lowering/gpu/threads/Device.h"
#include "lowering/linalg/conversion/Converter.h"

namespace mlarr::device {

/// Converts an op whose loops on the CPU have no part in common with these.
/// Returns nothing for any other.
std::optional<conversion::Tensor> convertLoopingOp(conversion::Converter &c,
                                                   mlir::Operation *op);

/// Copies a grid whose last axis follows the runs. The steps are those of its
/// other axes.
void copyRows(Emitter &e, llvm::ArrayRef<Val> grid, Run to, Run from,
              llvm::ArrayRef<Val> targetSteps, llvm::ArrayRef<Val> sourceSteps);

/// Writes `count` blocks of values into a `target` of the shape (rows, length,
/// columns), at `positions` along its second axis.
struct Scatter {
  mlir::Value target, positions, values;
  Val rows, length, columns, count;
  /// Through the values, for a row, a block and a column.
  Vals steps;
  /// The dtype to add in. Without one, the last write of a position stays.
  std::optional<DType> adding;
};
void scatter(Emitter &e, const Scatter &writes);

} // namespace mlarr::device
