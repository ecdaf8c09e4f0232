// Sorting networks on a tile of integers that is held in registers.
#pragma once

#include "lowering/support/Emitter.h"

namespace mlarr::sorting {

inline constexpr int64_t kTileVectors = 8;

/// Vectors have 256 bits on every target; LLVM splits them for shorter ones.
inline int64_t lanesOf(mlir::Type item) {
  return 256 / item.getIntOrFloatBitWidth();
}
inline int64_t tileOf(mlir::Type item) { return kTileVectors * lanesOf(item); }

Vals loadTile(Val items, Val offset);
void storeTile(llvm::ArrayRef<Val> tile, Val items, Val offset);
/// An `i32` with one bit for each lane of `flags`.
Val laneBits(Val flags);

/// The items of `vectors` from last to first.
Vals reversed(llvm::ArrayRef<Val> vectors);
/// Sorts items that first rise and then fall.
Vals sortBitonic(Vals vectors);
Vals sortTile(Vals vectors);

} // namespace mlarr::sorting
