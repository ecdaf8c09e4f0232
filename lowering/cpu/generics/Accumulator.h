// What a reduction keeps while it runs, and how it combines that.
#pragma once

#include "lowering/support/Emitter.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

#include <memory>

namespace mlarr {

/// A state is a list of scalars, or of vectors with one state in each lane.
class Accumulator {
public:
  /// Recognizes the body of `op`, whose results start as `identities`. Returns
  /// null unless its elements may be combined in any order.
  static std::unique_ptr<Accumulator> create(mlir::linalg::GenericOp op,
                                             llvm::ArrayRef<Val> identities);
  virtual ~Accumulator() = default;

  /// The state before the first element of a tile.
  Vals initial(int64_t lanes) const;
  /// Takes in the next `elements`. `position` is an `i32` that counts along the
  /// reduced axis from the start of the tile.
  virtual Vals add(Vals state, Vals elements, Val position) const = 0;
  /// Readies the state of the tile that starts at `origin` for `finish`, and
  /// for merging with other tiles.
  virtual Vals leaveTile(Vals state, Val origin) const { return state; }
  virtual Vals merge(Vals a, Vals b) const = 0;
  /// The results of the reduction.
  virtual Vals finish(Vals state) const { return state; }

  /// The values of the body that are reduced.
  llvm::SmallVector<mlir::Value> elements;
  /// For each of them, a value that changes nothing.
  Vals identities;

protected:
  explicit Accumulator(Vals start) : start(std::move(start)) {}

private:
  Vals start;
};

} // namespace mlarr
