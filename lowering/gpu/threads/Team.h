// Threads of one block that work on one item, such as a row that is summed.
#pragma once

#include "lowering/gpu/threads/Launch.h"

namespace mlarr::device {

/// Which bits of a thread's number tell the members of a team apart. The lower
/// and the higher bits choose the item.
struct TeamShape {
  /// For `steps` that are neighbours in memory.
  static TeamShape along(Val steps);
  /// For items of which `columns` are neighbours in memory.
  static TeamShape across(Val columns, Val steps);

  /// With items enough to fill the GPU, a team stays within its warp.
  TeamShape narrowedFor(Val items) const;

  Val size() const { return 1 << sizeBits; }
  /// How many teams should share the steps of each of `items`, so that a few
  /// long items fill the GPU.
  Val partsFor(Val items, Val steps) const;

  Val lowBits, sizeBits;
};

using Combiner = llvm::function_ref<Vals(Vals, Vals)>;

/// All threads of the block must reach each call of `merge` and `scan`. Both
/// combine in an order that depends only on the shape.
struct Team {
  /// Combines the members' states, and gives each the total.
  Vals merge(Vals state, Combiner combine) const;
  /// The total of the members before this one, and that of all.
  std::pair<Val, Val> scan(Val value, Val identity, Combiner combine) const;

  const ThreadBlock &block;
  TeamShape shape;
  Val member, item;
  /// False for teams that only fill up the last block. They get the last item.
  Val isActive;
};

void forEachTeam(Emitter &e, llvm::StringRef name, Val items, TeamShape shape,
                 llvm::function_ref<void(const Team &)> body);

} // namespace mlarr::device
