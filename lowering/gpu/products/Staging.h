// Brings a factor's tiles to shared memory.
#pragma once

#include "lowering/gpu/products/Multiplication.h"

namespace mlarr::device {

/// How much of k a tile holds.
inline constexpr int64_t kDepthBytes = 128;

/// A tile has the rows that its factor has in memory, cut into chunks of 16
/// bytes. Each row permutes its chunks, so that a column meets every bank.
struct TileLayout {
  int64_t itemBytes, outer;
  bool alongK;
  /// The number of a chunk is XORed with its row times this, modulo 8.
  int64_t twist;

  int64_t depth() const { return kDepthBytes / itemBytes; }
  int64_t rows() const { return alongK ? outer : depth(); }
  int64_t rowBytes() const { return bytes() / rows(); }
  int64_t bytes() const { return outer * kDepthBytes; }

  /// The `i32` offset of a chunk, from `i32`s.
  Val at(Val row, Val chunk) const;
  /// Goes on from an offset by rows that have the same permutation, and by
  /// chunks whose number shares no bit with the first one's.
  Val moved(Val offset, int64_t rows, Operand chunks) const;
};

/// One thread's share of copying the tiles that start at `firstOuter`. Past the
/// end of k it writes zeros. Past the end of the outer axis it repeats the last
/// row, whose sums nobody stores.
class TileCopier {
public:
  TileCopier(const Matrix &factor, TileLayout layout, Val thread,
             int64_t threads, Val position, Val firstOuter);

  /// Starts to copy the tile from `firstK` on to the address `stage`.
  void copy(Val firstK, Val stage) const;

private:
  /// Of the outer index in the tile, for a run of `length` along that axis.
  Displacement line(Val outer, int64_t length) const;
  void startCopyOf(Val to, const Displacement &line, Val k,
                   int64_t bytes) const;
  void copyChunks(Val firstK, Val stage) const;
  void copyElements(Val firstK, Val stage) const;

  Emitter &e;
  const Matrix &factor;
  TileLayout layout;
  Val thread;
  int64_t threads;
  Val origin, firstOuter, address;

  struct ChunkCopy {
    Displacement line;
    Val k, target;
  };
  llvm::SmallVector<ChunkCopy> chunks;
};

} // namespace mlarr::device
