// Positions on an axis, as linear forms with bounds. They emit no ops, and show
// where two reads are the same, miss a window or divide evenly.
#pragma once

#include "mlir/IR/Value.h"

namespace mlarr::regions {

/// Runs from 0 to below `extent`, which is at least 2.
struct Counter {
  int id;
  int64_t extent;

  bool operator==(const Counter &) const = default;
};
using Counters = llvm::SmallVector<Counter, 4>;

/// A tensor with one counter for each axis.
struct Field {
  mlir::Value tensor;
  Counters counters = {};

  bool operator==(const Field &) const = default;
};

/// Includes both ends.
struct Bounds {
  int64_t low, high;
};

/// A multiple of an `i64` field or an `index` value. Without either, it is a
/// multiple of the field's only counter.
struct Term {
  Field field;
  /// Of the field, before scaling.
  Bounds bounds;
  int64_t scale = 1;

  bool isCounter() const { return !field.tensor; }
  bool operator==(const Term &other) const {
    return field == other.field && scale == other.scale;
  }
};

struct Position {
  Position(int64_t constant = 0)
      : constant(constant), bounds{constant, constant} {}
  explicit Position(Term term);

  /// Narrows the bounds by what is known from elsewhere.
  Position within(Bounds known) const;
  bool isConstant() const { return terms.empty(); }
  bool operator==(const Position &other) const {
    return constant == other.constant && terms == other.terms;
  }

  int64_t constant;
  /// The largest scale comes first, as in a row-major offset.
  llvm::SmallVector<Term, 1> terms;
  Bounds bounds;
};

Position operator+(const Position &a, const Position &b);
Position operator*(const Position &a, int64_t factor);
inline Position operator-(const Position &a, const Position &b) {
  return a + b * -1;
}

/// One for each axis of a tensor. They select an element for each combination
/// of their counters.
using Positions = llvm::SmallVector<Position, 2>;
using PositionsRef = llvm::ArrayRef<Position>;

/// The constant 0 if `extent` is 1.
Position countedPosition(int id, int64_t extent);
/// Every element, in order.
Positions everywhere(llvm::ArrayRef<int64_t> shape);
/// The positions in an operand of `shape` that broadcasts.
Positions beforeBroadcast(PositionsRef at, llvm::ArrayRef<int64_t> shape);
Position rowMajorOffset(PositionsRef at, llvm::ArrayRef<int64_t> shape);
Positions replaced(PositionsRef at, size_t axis, Position position);

int64_t axisOf(Counter counter, llvm::ArrayRef<Counter> counters);
Counters without(Counters counters, llvm::ArrayRef<Counter> others);
void addCounters(Counters &known, llvm::ArrayRef<Counter> more);
/// In the order of their first appearance.
Counters countersOf(PositionsRef at);
llvm::SmallVector<int64_t> extentsOf(llvm::ArrayRef<Counter> counters);
double countOf(llvm::ArrayRef<int64_t> shape);
/// The number of selected elements.
double countOf(PositionsRef at);
/// Numbers the counters from 0, so that equal selections compare equal.
Positions renumbered(PositionsRef at);

/// The positions from `origin` on, within `shape`.
struct Box {
  Positions origin;
  llvm::SmallVector<int64_t> shape;
};
/// A box that holds all the selections, and is in bounds if they are.
Box boxAround(llvm::ArrayRef<PositionsRef> selections);

struct HashPositions {
  size_t operator()(const Positions &at) const;
};

} // namespace mlarr::regions
