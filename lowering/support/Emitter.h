// Writes arith, math, scf, vector and memref ops as if they were C++:
//
//   Emitter e(builder, loc);
//   e.loop(0, e.dim(x, 0), 1, [&](Val i) {
//     e.store(max(e.load(x, {i}) * 2 + 1, 0), y, {i});
//   });
//
// Operators pick the float or the signed integer op by type. A literal takes
// the type of the other operand, a scalar next to a vector is broadcast, and
// constants fold. C++ leaves the order of evaluation within an expression
// open, so name loads and calls whose order matters.

#pragma once

#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinTypes.h"

#include <concepts>
#include <optional>
#include <variant>

namespace mlarr {

class Emitter;

/// An SSA value that knows where to emit the ops that use it.
class Val {
public:
  Val() = default;
  Val(Emitter &emitter, mlir::Value value) : owner(&emitter), ssa(value) {}

  operator mlir::Value() const { return ssa; }
  mlir::Value value() const { return ssa; }
  Emitter &emitter() const { return *owner; }

  mlir::Type type() const { return ssa.getType(); }
  mlir::Type elementType() const;
  bool isFloat() const;
  /// The length of a vector; 0 for a scalar.
  int64_t lanes() const;
  /// The value of an integer or index constant.
  std::optional<int64_t> constant() const;

  /// Converts each element's value. Integers are signed, except for `i1`.
  Val to(mlir::Type element) const;
  /// Like `to`, but with unsigned integers on either side.
  Val toUnsigned(mlir::Type element) const;
  /// Reinterprets each element as another type of the same width.
  Val bitcast(mlir::Type element) const;
  /// Repeats a scalar. A vector, or 0 lanes, leaves the value as it is.
  Val broadcast(int64_t lanes) const;
  Val lane(int64_t position) const;

private:
  Emitter *owner = nullptr;
  mlir::Value ssa;
};

using Vals = llvm::SmallVector<Val>;

/// A `Val` or a C++ number.
class Operand {
public:
  Operand(Val value) : content(value) {}
  Operand(std::integral auto number) : content(static_cast<int64_t>(number)) {}
  Operand(std::floating_point auto number)
      : content(static_cast<double>(number)) {}

  /// Null for a number.
  const Val *val() const { return std::get_if<Val>(&content); }
  /// A number becomes a constant of `type`; a scalar is broadcast to it.
  Val as(Emitter &emitter, mlir::Type type) const;

private:
  std::variant<Val, int64_t, double> content;
};

// Of the operands of each function below, at least one must be a `Val`.
Val operator+(Operand a, Operand b);
Val operator-(Operand a, Operand b);
Val operator*(Operand a, Operand b);
Val operator/(Operand a, Operand b);
Val operator%(Operand a, Operand b);
Val operator&(Operand a, Operand b);
Val operator|(Operand a, Operand b);
Val operator^(Operand a, Operand b);
Val operator<<(Operand a, Operand b);
/// Shifts in copies of the sign bit.
Val operator>>(Operand a, Operand b);
Val operator-(Val a);
/// Flips every bit, so it also negates a condition.
Val operator~(Val a);

// As in C++, only `!=` holds for a NaN.
Val operator==(Operand a, Operand b);
Val operator!=(Operand a, Operand b);
Val operator<(Operand a, Operand b);
Val operator<=(Operand a, Operand b);
Val operator>(Operand a, Operand b);
Val operator>=(Operand a, Operand b);

Val shiftRightUnsigned(Operand a, Operand b);
Val lessUnsigned(Operand a, Operand b);
/// `min` and `max` propagate NaN.
Val min(Operand a, Operand b);
Val max(Operand a, Operand b);
/// For `a >= 0` and `b > 0`, as are `roundUp` and `roundDown`.
Val ceilDiv(Operand a, Operand b);
Val roundUp(Operand a, Operand multiple);
Val roundDown(Operand a, Operand multiple);
Val abs(Val a);
/// Two numbers to choose from are indices.
Val select(Val condition, Operand ifTrue, Operand ifFalse);

/// Emits at the builder's insertion point. It must outlive its `Val`s.
/// Numbers given as bounds, sizes and positions are indices.
class Emitter {
public:
  Emitter(mlir::OpBuilder &builder, mlir::Location loc)
      : builder(builder), loc(loc) {}
  Emitter(const Emitter &) = delete;

  Val operator()(mlir::Value value) { return Val(*this, value); }
  Vals wrap(mlir::ValueRange values);
  static llvm::SmallVector<mlir::Value> unwrap(llvm::ArrayRef<Val> values);

  /// Creates or folds any op with one result.
  template <typename Op, typename... Args>
  Val emit(Args &&...args) {
    return Val(*this,
               builder.createOrFold<Op>(loc, std::forward<Args>(args)...));
  }
  template <typename Op, typename... Args>
  Op create(Args &&...args) {
    return builder.create<Op>(loc, std::forward<Args>(args)...);
  }

  /// A scalar, or a vector of equal elements.
  Val constant(mlir::Type type, Operand number) {
    return number.as(*this, type);
  }
  Val index(Operand number) { return number.as(*this, builder.getIndexType()); }
  /// The vector 0, 1, 2, ...
  Val iota(mlir::Type element, int64_t lanes);
  /// True in the first `count` lanes; `count` may be negative or too large.
  Val firstLanes(Operand count, int64_t lanes);

  using Indices = llvm::ArrayRef<Operand>;
  Val dim(mlir::Value shaped, int64_t axis);
  Val alloc(mlir::Type element, Operand size);
  Val load(mlir::Value memref, Indices indices);
  Val loadVector(mlir::Value memref, Indices indices, int64_t lanes);
  /// Lanes that are off read as zero.
  Val loadMasked(mlir::Value memref, Indices indices, Val mask);
  /// Reads each lane from `base` plus its entry of `offsets`.
  Val gather(mlir::Value buffer, Val base, Val offsets);
  /// Stores a scalar or a vector.
  void store(Val value, mlir::Value memref, Indices indices);
  void storeMasked(Val value, mlir::Value memref, Indices indices, Val mask);

  void loop(Operand begin, Operand end, Operand step,
            llvm::function_ref<void(Val)> body);
  /// `body` maps the position and the carried values to their next values.
  Vals loop(Operand begin, Operand end, Operand step,
            llvm::ArrayRef<Val> initial,
            llvm::function_ref<Vals(Val, Vals)> body);
  /// Runs `body` for 0 to `count` on the thread pool. `cost` is the work of
  /// one iteration in vector operations.
  void parallel(Operand count, std::optional<int64_t> cost,
                llvm::function_ref<void(Val)> body);
  /// A constant condition emits only the branch that it takes.
  void when(Val condition, llvm::function_ref<void()> then,
            llvm::function_ref<void()> otherwise = nullptr);
  /// `when` with results.
  Vals choose(Val condition, llvm::function_ref<Vals()> then,
              llvm::function_ref<Vals()> otherwise);

  mlir::OpBuilder &builder;
  mlir::Location loc;

private:
  llvm::SmallVector<mlir::Value> indexValues(Indices indices);
};

/// `element` for 0 lanes, else a vector of it.
mlir::Type vectorOf(mlir::Type element, int64_t lanes);

} // namespace mlarr
