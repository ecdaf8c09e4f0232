// Emits ops on fields, and collects the reads that are still to be answered.
#pragma once

#include "dialect/ir/Expr.h"
#include "lowering/graph/regions/Position.h"

#include "mlir/IR/BuiltinOps.h"

#include <unordered_map>

namespace mlarr::regions {

inline llvm::ArrayRef<int64_t> shapeOf(mlir::Value tensor) {
  return mlir::cast<mlir::ShapedType>(tensor.getType()).getShape();
}
inline double sizeOf(mlir::Value tensor) { return countOf(shapeOf(tensor)); }

/// Stands for the elements of a tensor at some positions. Once it is answered,
/// its operand holds them.
using Placeholder = mlir::UnrealizedConversionCastOp;

struct Read {
  Positions at;
  Placeholder placeholder;
};

/// Where a condition holds. Without a field, that is everywhere or nowhere.
struct Mask {
  Field field = {};
  bool isNever = false;
};

class Reader {
public:
  /// Ops go to the end of `block`, in no useful order.
  Reader(mlir::Location location, mlir::Block &block);

  /// The elements of a tensor that broadcasts to the positions, which must be
  /// in bounds. How they are computed is decided later.
  Field read(mlir::Value tensor, PositionsRef at);
  /// Slices or gathers them from the whole tensor.
  Field readWhole(mlir::Value tensor, PositionsRef at);
  std::vector<Read> takeReadsOf(mlir::Value tensor);
  void answer(const Read &read, const Field &elements);
  /// Answers the remaining reads from whole tensors and drops the placeholders.
  void finish();

  /// Every position of `shape`, by new counters.
  Positions across(llvm::ArrayRef<int64_t> shape);
  /// The nearest position on an axis of `size`.
  Position clamp(const Position &position, int64_t size);
  Position clamp(const Field &index, int64_t size);
  /// Rounds down if `divisor` is positive, and up if it is negative.
  Position divide(const Position &position, int64_t divisor);
  /// The inverse of `rowMajorOffset`.
  Positions unravel(Position offset, llvm::ArrayRef<int64_t> shape);

  Field valueOf(const Position &position);
  Field constant(DType dtype, double number);
  Field cast(const Field &field, DType dtype);
  /// Applies a broadcasting op.
  Field combine(llvm::ArrayRef<Field> fields,
                llvm::function_ref<Expr(const Exprs &)> emit);
  template <typename Op>
  Field combine(const Field &a, const Field &b) {
    return combine({a, b},
                   [](const Exprs &in) { return apply<Op>(in[0], in[1]); });
  }
  /// The field with exactly these axes, which include its own.
  Expr spread(const Field &field, llvm::ArrayRef<Counter> counters);
  Expr reshaped(mlir::Value tensor, llvm::ArrayRef<int64_t> shape);

  void requireEqual(Mask &mask, const Position &a, const Position &b);
  void requireAtMost(Mask &mask, const Position &a, const Position &b);
  /// Reads only the sides that may be chosen.
  Field choose(const Mask &mask, llvm::function_ref<Field()> inside,
               llvm::function_ref<Field()> outside);

  mlir::ImplicitLocOpBuilder builder;

private:
  using Memo = std::unordered_map<Positions, mlir::Value, HashPositions>;

  Expr exactly(int64_t number);
  Expr aligned(const Field &field, llvm::ArrayRef<Counter> counters);
  std::optional<Field> trySlicing(mlir::Value tensor, PositionsRef at);
  /// A function of a position, emitted once so that equal reads stay equal.
  Position derive(Memo &memo, const Position &position, int64_t parameter,
                  Bounds bounds, llvm::function_ref<Expr(Expr)> emit);
  void require(Mask &mask, const Field &condition);

  struct Pending {
    Memo known;
    std::vector<Read> reads;
  };
  llvm::MapVector<mlir::Value, Pending> pending;
  std::vector<Placeholder> placeholders;
  Memo clamped, divided;
  llvm::DenseMap<std::pair<mlir::Value, int64_t>, mlir::Value> clampedIndices;
  /// Renumbered counters stay below this.
  int nextId = 1 << 16;
};

} // namespace mlarr::regions
