// The parts that the routines of Routines.h are made of.
#pragma once

#include "lowering/sort/Routines.h"

namespace mlarr::sorting {

/// Defines the routine `name` for flat buffers of `elements`, which `indices`
/// indices follow. `body` maps the arguments to the results.
void defineRoutine(Emitter &e, llvm::StringRef name,
                   llvm::ArrayRef<mlir::Type> elements, int indices,
                   llvm::function_ref<Vals(Vals)> body);

/// The first position from `begin` on where `holds` no longer does, or `end`.
Val partitionPoint(Val begin, Val end, llvm::function_ref<Val(Val)> holds);

/// Defines what `sortItems` and `sortRows` call for `i32` or `i64` items.
void defineMergeSort(Emitter &e, mlir::Type item);

/// The memory in which one thread sorts up to `count` items.
Val allocateItems(mlir::Type item, Val count);
/// Sorts the first `count` items, at least one, and returns where they now are.
Val sortItems(Val items, Val count);

/// `count` positions of a row from `begin` on, and where their items are.
struct Part {
  Val row, begin, count;
  Val items, offset;
};
using Stage = llvm::function_ref<void(const Part &)>;

/// Sorts each row of items on the thread pool. `pack` writes a row's items, and
/// then each of `finish` in turn visits all of them in sorted order.
void sortRows(mlir::Type item, Val rows, Val length, Stage pack,
              llvm::ArrayRef<Stage> finish);

/// Defines `kSortElements`.
void defineElementSort(Emitter &e, mlir::Type element);

/// Defines `kFirstPositions`.
void defineSelection(Emitter &e, mlir::Type key);

} // namespace mlarr::sorting
