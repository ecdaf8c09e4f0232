// Which element of a tensor a nest needs in each of its iterations.
#pragma once

#include "mlir/IR/AffineMap.h"
#include "mlir/IR/OpDefinition.h"

namespace mlarr::fusion {

struct Demand;

using Sizes = llvm::SmallVector<mlir::OpFoldResult, 4>;

/// A number below `extent`: the counter of a loop, or else one of the positions
/// that `origin` computes.
struct Counter {
  const Demand *origin;
  int number;
  /// Null if no reshape or loop nest lies below, where it would matter.
  mlir::OpFoldResult extent;

  bool isLoop() const { return !origin; }
  bool operator==(const Counter &other) const {
    return origin == other.origin && number == other.number;
  }
};

/// The row-major position within `axes` equals that within `counters`. Only
/// reshapes make either list longer than one.
struct AxisGroup {
  llvm::SmallVector<int, 2> axes;
  llvm::SmallVector<Counter, 2> counters;

  bool operator==(const AxisGroup &) const = default;
};

/// In the order of the axes. An axis in no group has size 1.
using Access = llvm::SmallVector<AxisGroup, 2>;

bool isUnit(mlir::OpFoldResult size);

/// Each axis follows the loop with its number.
Access identityAccess(llvm::ArrayRef<mlir::OpFoldResult> extents,
                      bool keepUnitAxes = false);

/// The access to an operand that a generic reads through `map`. There is none
/// if the map takes a group apart.
std::optional<Access> accessThrough(const Access &access, mlir::AffineMap map);

/// The access to the source of a reshape, which has the given sizes.
Access accessThroughReshape(const Access &access,
                            llvm::ArrayRef<mlir::OpFoldResult> sizes);

} // namespace mlarr::fusion
