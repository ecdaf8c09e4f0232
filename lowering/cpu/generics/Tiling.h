// Splits a loop nest into tiles, a tile into rows and a row into chunks.
#pragma once

#include "lowering/cpu/generics/Chunk.h"
#include "lowering/cpu/generics/LoopNest.h"

namespace mlarr {

/// A part of one loop.
struct Span {
  Val begin, end;
};

/// One task's part of a nest.
struct Tile {
  llvm::SmallVector<Span> spans;
  /// Which of the tiles this is among those that reduce into the same results.
  Val part;
};

class Tiling {
public:
  /// Tiles have `innerSize` iterations of the innermost loop and about `rows`
  /// iterations of the other loops together.
  Tiling(const LoopNest &nest, int64_t innerSize, Val rows);

  /// How many tiles reduce into each result: at least one.
  Val parts() const;
  /// Runs the tiles on the thread pool. None is empty along a parallel loop.
  void forEachTile(llvm::function_ref<void(const Tile &)> body) const;

private:
  Tile tileAt(Val number) const;

  const LoopNest &nest;
  Vals sizes, counts;
  Val hasElements;
};

/// How many rows of a tile hold about `elements` elements.
Val rowsHolding(int64_t elements, const LoopNest &nest, int64_t innerSize,
                int64_t lanes);

/// Emits nested loops that carry values. `body` gets `outer` and the positions
/// within `spans` as one list.
Vals forEachPoint(llvm::ArrayRef<Val> outer, llvm::ArrayRef<Span> spans,
                  Vals carried,
                  llvm::function_ref<Vals(llvm::ArrayRef<Val>, Vals)> body);
void forEachPoint(llvm::ArrayRef<Val> outer, llvm::ArrayRef<Span> spans,
                  llvm::function_ref<void(llvm::ArrayRef<Val>)> body);

/// Emits a loop of full chunks along `span` of `loop`, then a partial one.
/// `span` begins at a multiple of `lanes`.
Vals forEachChunk(const LoopNest &nest, const Loop &loop, Span span,
                  int64_t lanes, Vals carried,
                  llvm::function_ref<Vals(const Chunk &, Vals)> body);
void forEachChunk(const LoopNest &nest, const Loop &loop, Span span,
                  int64_t lanes, llvm::function_ref<void(const Chunk &)> body);

} // namespace mlarr
