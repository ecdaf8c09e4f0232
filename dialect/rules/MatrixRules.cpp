#include "dialect/rules/Checks.h"
#include "dialect/rules/Rules.h"

namespace mlarr {
namespace {

const TensorType kFailure{DType::Int64, {}};

/// The first operand, as a batch of matrices.
struct Matrices {
  explicit Matrices(OpCall &call)
      : dtype(commonDType(call, call.operands)), batch(call.operands[0].shape) {
    if (itemSize(dtype) < 4)
      fail(ErrorKind::Type, "is not defined for dtype ", dtype);
    if (batch.size() < 2)
      fail(ErrorKind::LinAlg, "needs two axes or more, got shape ", batch);
    rows = batch.end()[-2];
    columns = batch.back();
    batch.resize(batch.size() - 2);
  }

  /// A tensor of shape `tail` for each matrix.
  TensorType each(const Dims &tail) const {
    Dims shape = batch;
    shape.insert(shape.end(), tail.begin(), tail.end());
    return {dtype, shape};
  }

  DType dtype;
  Dims batch;
  Dim rows, columns;
};

Matrices squareMatrices(OpCall &call) {
  Matrices a(call);
  if (!call.assumeEqual(a.rows, a.columns))
    fail(ErrorKind::LinAlg, "needs square matrices, got shape ",
         call.operands[0].shape);
  if (a.columns.isStatic())
    a.rows = a.columns;
  return a;
}

} // namespace

TensorTypes rules::cholesky(OpCall &call) {
  Matrices a = squareMatrices(call);
  return {a.each({a.rows, a.rows}), kFailure};
}

TensorTypes rules::solve(OpCall &call) {
  Matrices a = squareMatrices(call);
  const std::string &part = call.get<std::string>("part");
  if (part != "all" && part != "lower" && part != "upper")
    fail(ErrorKind::Value, "part must be all, lower or upper, got ", part);
  const Dims &rhs = call.operands[1].shape;
  if (rhs.empty() ||
      !assumeSameShape(call, a.each({a.rows, rhs.back()}).shape, rhs))
    fail(ErrorKind::Value, "matrices of shape ", call.operands[0].shape,
         " do not match right-hand sides of shape ", rhs);
  return {call.operands[1], kFailure};
}

TensorTypes rules::det(OpCall &call) {
  return TensorTypes(3, squareMatrices(call).each({}));
}

TensorTypes rules::qr(OpCall &call) {
  Matrices a(call);
  Dim inner = minOf(a.rows, a.columns);
  return {a.each({a.rows, inner}), a.each({inner, a.columns})};
}

TensorTypes rules::svd(OpCall &call) {
  Matrices a(call);
  Dim values = minOf(a.rows, a.columns);
  Dim vectors = call.get<bool>("vectors") ? values : 0;
  return {a.each({a.rows, vectors}), a.each({values}),
          a.each({vectors, a.columns}), kFailure};
}

TensorTypes rules::eigh(OpCall &call) {
  Matrices a = squareMatrices(call);
  Dim vectors = call.get<bool>("vectors") ? a.rows : 0;
  return {a.each({a.rows}), a.each({a.rows, vectors}), kFailure};
}

TensorTypes rules::eig(OpCall &call) {
  Matrices a = squareMatrices(call);
  return {a.each({a.rows}), a.each({a.rows, a.rows}), kFailure};
}

TensorTypes rules::pinv(OpCall &call) {
  Matrices a(call);
  if (!assumeSameShape(call, call.operands[1].shape, a.batch))
    fail(ErrorKind::Value, "a batch of shape ", a.batch,
         " needs cutoffs of that shape, got ", call.operands[1].shape);
  return {a.each({a.columns, a.rows}), {DType::Int64, a.batch}, kFailure};
}

} // namespace mlarr
