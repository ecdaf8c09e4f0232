// Writes mlarr ops as C++ expressions: `where(x > 0, exp(x), 1 - x)`.
#pragma once

#include "dialect/ir/Dialect.h"
#include "dialect/ir/Sizes.h"

namespace mlarr {

DType dtypeOfTensor(mlir::Value tensor);
inline bool hasFloats(mlir::Value tensor) {
  return isFloat(dtypeOfTensor(tensor));
}

/// The number in every element, if the tensor is a constant or a broadcast one.
std::optional<double> uniformValue(mlir::Value tensor);

/// A tensor, with the builder that takes the ops made from it. Ops fold as they
/// are built, and one that its shape rule refuses throws an Error.
class Expr {
public:
  Expr() = default;
  Expr(mlir::ImplicitLocOpBuilder &builder, mlir::Value value)
      : emitter(&builder), tensor(value) {}

  explicit operator bool() const { return bool(tensor); }
  operator mlir::Value() const { return tensor; }
  mlir::Value value() const { return tensor; }
  mlir::ImplicitLocOpBuilder &builder() const { return *emitter; }

  mlir::RankedTensorType type() const {
    return mlir::cast<mlir::RankedTensorType>(tensor.getType());
  }
  DType dtype() const { return dtypeOfTensor(tensor); }
  int64_t rank() const { return type().getRank(); }
  Size size(int64_t axis) const;
  Sizes shape() const;

  /// A scalar of this tensor's dtype.
  Expr constant(double number) const;

private:
  mlir::ImplicitLocOpBuilder *emitter = nullptr;
  mlir::Value tensor;
};

using Exprs = llvm::SmallVector<Expr, 3>;
using Axes = llvm::ArrayRef<int64_t>;

Exprs asExprs(mlir::ImplicitLocOpBuilder &builder, mlir::ValueRange tensors);
llvm::SmallVector<mlir::Value> asValues(llvm::ArrayRef<Expr> tensors);

/// Infers the result types of the op in `state`, creates it and folds it.
Exprs emitInferred(mlir::ImplicitLocOpBuilder &builder,
                   mlir::OperationState &state);

/// Any op with one inferred result, from its operands and attributes.
template <typename Op, typename... Args>
Expr emit(mlir::ImplicitLocOpBuilder &builder, Args &&...args) {
  mlir::OperationState state(builder.getLoc(), Op::getOperationName());
  Op::build(builder, state, mlir::TypeRange(), std::forward<Args>(args)...);
  return emitInferred(builder, state).front();
}

/// `apply<SumOp>(x, axes, keepdims)`
template <typename Op, typename... Args>
Expr apply(Expr first, Args &&...rest) {
  return emit<Op>(first.builder(), first.value(), std::forward<Args>(rest)...);
}

// Elementwise ops. A number takes the dtype of the other operand.

#define MLARR_BINARY(function, Op)                                             \
  inline Expr function(Expr a, Expr b) { return apply<Op>(a, b); }             \
  inline Expr function(Expr a, double b) {                                     \
    return function(a, a.constant(b));                                         \
  }                                                                            \
  inline Expr function(double a, Expr b) { return function(b.constant(a), b); }
MLARR_BINARY(operator+, AddOp)
MLARR_BINARY(operator-, SubtractOp)
MLARR_BINARY(operator*, MultiplyOp)
MLARR_BINARY(operator/, DivideOp)
MLARR_BINARY(operator&, BitwiseAndOp)
MLARR_BINARY(operator|, BitwiseOrOp)
MLARR_BINARY(operator^, BitwiseXorOp)
MLARR_BINARY(operator<<, LeftShiftOp)
MLARR_BINARY(operator>>, RightShiftOp)
MLARR_BINARY(operator<, LessOp)
MLARR_BINARY(operator<=, LessEqualOp)
MLARR_BINARY(operator>, GreaterOp)
MLARR_BINARY(operator>=, GreaterEqualOp)
MLARR_BINARY(isEqual, EqualOp)
MLARR_BINARY(maximum, MaximumOp)
MLARR_BINARY(minimum, MinimumOp)
#undef MLARR_BINARY

inline Expr operator-(Expr x) { return apply<NegativeOp>(x); }
inline Expr operator~(Expr x) { return apply<InvertOp>(x); }
inline Expr isNan(Expr x) { return apply<NotEqualOp>(x, x); }
inline Expr abs(Expr x) { return apply<AbsOp>(x); }
inline Expr exp(Expr x) { return apply<ExpOp>(x); }
inline Expr log(Expr x) { return apply<LogOp>(x); }
inline Expr sqrt(Expr x) { return apply<SqrtOp>(x); }

inline Expr where(Expr condition, Expr a, Expr b) {
  return apply<WhereOp>(condition, a, b);
}
inline Expr where(Expr condition, Expr a, double b) {
  return where(condition, a, a.constant(b));
}
inline Expr where(Expr condition, double a, Expr b) {
  return where(condition, b.constant(a), b);
}

Expr castTo(Expr x, DType dtype);
/// Floats of 16 bits as `f32`; other tensors as they are.
Expr widened(Expr x);
/// Like `widened`, and integers and bools as `f64`.
Expr asWideFloat(Expr x);

// Creation.

Expr scalar(mlir::ImplicitLocOpBuilder &builder, DType dtype, double number);
/// An `i64` scalar.
Expr fromSize(mlir::ImplicitLocOpBuilder &builder, Size size);
Expr zerosLike(Expr x);
/// Positions along one axis, as `i64`.
Expr iota(mlir::ImplicitLocOpBuilder &builder, llvm::ArrayRef<Size> shape,
          int64_t axis);
/// Row-major positions, as `i64`.
Expr positions(mlir::ImplicitLocOpBuilder &builder, llvm::ArrayRef<Size> shape);

// Layout.

Expr broadcastTo(Expr x, llvm::ArrayRef<Size> shape);
Expr reshape(Expr x, llvm::ArrayRef<Size> shape);
/// Changes only which sizes are static.
Expr withType(Expr x, mlir::Type type);
/// Inserts axes of size 1 at ascending positions of the result.
Expr expandDims(Expr x, Axes axes);
Expr swapLastAxes(Expr x);
Expr concatenate(llvm::ArrayRef<Expr> parts, int64_t axis);
Expr slice(Expr x, const StridedWindow &window);
Expr sliceAxis(Expr x, int64_t axis, Size offset, Size size);
Expr update(Expr x, Expr values, const StridedWindow &window);
Expr gather(Expr x, llvm::ArrayRef<Expr> indices, int64_t axis,
            llvm::StringRef mode = "clip");
Expr scatter(Expr x, Expr values, llvm::ArrayRef<Expr> indices, int64_t axis,
             bool accumulate, llvm::StringRef mode = "clip");

// Reductions and products.

/// Keeps the axes, with size 1.
inline Expr sumKeeping(Expr x, Axes axes) {
  return apply<SumOp>(x, axes, true);
}
/// The number of elements that a reduction combines, in the dtype of `x`.
Expr countAlong(Expr x, Axes axes);
inline Expr matmul(Expr a, Expr b) { return apply<MatmulOp>(a, b); }

} // namespace mlarr
