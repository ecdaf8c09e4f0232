// Cuts a row into the few elements that one thread takes at a time, so that a
// warp's accesses are coalesced whether or not the row is aligned.
#pragma once

#include "lowering/support/Emitter.h"

namespace mlarr::device {

/// The most that one instruction of a thread loads or stores.
inline constexpr int64_t kVectorBytes = 16;

/// Evenly spaced elements of a flat buffer. A `step` of the constant 1 allows
/// vectors, and the constant 0 repeats one element.
struct Run {
  mlir::Value buffer;
  Val offset, step;
};

/// One thread's lanes of a row.
struct Chunk {
  static Chunk single(Val position);

  /// For each run, the element of each lane.
  llvm::SmallVector<Vals> load(llvm::ArrayRef<Run> runs) const;
  void store(llvm::ArrayRef<Vals> values, llvm::ArrayRef<Run> runs) const;

  /// Always in the row: lanes past its end repeat the first.
  Vals positions;
  Vals isInRow;
  /// Whether the lanes are one aligned vector.
  Val isVector;
};

/// Tests on the host whether all rows of some buffers can be read as vectors.
class Alignment {
public:
  Alignment(Emitter &e, int64_t lanes) : lanes(lanes), bits(e.index(0)) {}

  /// Rows of `buffer` start at sums of multiples of `steps`.
  void require(mlir::Value buffer, llvm::ArrayRef<Val> steps);
  Val holds() const { return (bits & (lanes - 1)) == 0; }

  const int64_t lanes;

private:
  Val bits;
};

/// The lanes of a chunk are neighbours if the rows are aligned. Otherwise they
/// are far apart, and each has its neighbours in the next threads.
class Chunks {
public:
  Chunks(Val length, const Alignment &alignment);

  Chunk operator[](Val number) const;

  const int64_t lanes;
  const Val count;

private:
  Val length, isAligned, chunkStep, laneStep;
};

} // namespace mlarr::device
