// The integer multiply-add of each target.
#pragma once

#include "lowering/gemm/GemmEmitter.h"

namespace mlarr {

/// Vectors of `i16` hold pairs, and each pair's two products go into one `i32`.
/// Nothing saturates, unlike with x86's multiplication of bytes.
class PairSums {
public:
  explicit PairSums(GemmEmitter &e)
      : lanes(e.target.lanes(/*elementBits=*/32)), e(e) {}

  Val zero() const;
  /// The pair at `position` of `buffer`, in every lane.
  Val loadRepeated(Val buffer, Val position) const;
  Val add(Val sums, Val left, Val right) const;
  /// What `add` has gathered, as one `i32` in each lane.
  Val total(Val sums) const;

  /// The number of pairs in a vector.
  const int64_t lanes;

private:
  GemmEmitter &e;
};

} // namespace mlarr
