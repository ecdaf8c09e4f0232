// One step of an innermost loop, and its accesses to memory.
#pragma once

#include "lowering/support/Emitter.h"
#include "lowering/support/Target.h"

namespace mlarr {

/// Consecutive iterations that run as the lanes of a vector. Only the last
/// chunk of a row is partial. No access touches the memory that would belong to
/// a missing lane; such lanes hold arbitrary values.
class Chunk {
public:
  /// `count` is the number of lanes in use, if the chunk is partial.
  Chunk(const Target &target, Val position, int64_t lanes,
        std::optional<Val> count = std::nullopt);

  Val size() const { return count ? *count : e.index(lanes); }
  /// `value` in the lanes in use and `otherwise` in the rest.
  Val masked(Val value, Operand otherwise) const;

  Val load(mlir::Value buffer, Val offset) const;
  Val loadStrided(mlir::Value buffer, Val offset, Val stride) const;
  /// Reads each lane from `base` plus its entry of `offsets`.
  Val gather(mlir::Value buffer, Val base, Val offsets) const;
  /// Slow, but short: a loop that asks `element` for one lane at a time.
  Val loadLaneByLane(mlir::Type type,
                     llvm::function_ref<Val(Val)> element) const;
  void store(Val value, mlir::Value buffer, Val offset) const;

  /// The first iteration.
  const Val position;
  /// 0 for a single iteration on scalars.
  const int64_t lanes;

private:
  bool hasMaskedMoves(mlir::Type element) const;

  Emitter &e;
  const Target &target;
  std::optional<Val> count;
};

/// A vector of `lanes` whose lane `i` is lane `source(i)` of `vector`.
Val shuffle(Val vector, int64_t lanes,
            llvm::function_ref<int64_t(int64_t)> source);

} // namespace mlarr
