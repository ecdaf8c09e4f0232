// Factorizations and solvers. A name that starts with `g` is a cotangent.
#include "dialect/derivatives/Vjp.h"
#include "dialect/ir/Matrices.h"

#include <cmath>

using namespace mlir;

namespace mlarr {
namespace {

Expr transposed(Expr x) { return swapLastAxes(x); }
Size rowsOf(Expr x) { return x.size(x.rank() - 2); }
Size columnsOf(Expr x) { return x.size(x.rank() - 1); }

/// How far each position of a square matrix lies below the diagonal.
Expr depth(Expr square) {
  Sizes shape{rowsOf(square), rowsOf(square)};
  Expr row = iota(square.builder(), shape, 0);
  return row - iota(square.builder(), shape, 1);
}

Expr identityLike(Expr square) {
  return broadcastTo(castTo(isEqual(depth(square), 0), square.dtype()),
                     square.shape());
}

/// The symmetric matrix with the lower triangle of `x`.
Expr mirrorLower(Expr x) {
  Expr isLower = depth(x) >= 0;
  return where(isLower, x, transposed(x));
}

/// `x` with the diagonal `values`, or zeros if they are null.
Expr withDiagonal(Expr x, Expr values) {
  Expr isDiagonal = isEqual(depth(x), 0);
  return where(isDiagonal, values ? asRow(values) : x.constant(0), x);
}

Expr solve(Expr a, Expr b, StringRef part = "all") {
  Builder &builder = a.builder();
  return applyAll<SolveOp>(
      {a, b}, builder.getNamedAttr("part", builder.getStringAttr(part)))[0];
}

Expr inverseTransposed(Expr a) { return transposed(solve(a, identityLike(a))); }

/// Takes 0 / 0 for 0, so that a repeated or vanishing value spoils a gradient
/// only if the result depends on which of its vectors were chosen.
Expr ratio(Expr numerator, Expr gap) {
  Expr isUnused = isEqual(numerator, 0);
  return numerator / where(isUnused & isEqual(gap, 0), 1, gap);
}

/// Element (i, j) is `values[j] - values[i]`.
Expr gaps(Expr values) {
  Expr row = asRow(values);
  return row - asColumn(values);
}

Expr skew(Expr x) { return x - transposed(x); }

Expr orZeros(const Vjp &v, unsigned result) {
  return v.cotangents[result] ? v.cotangents[result]
                              : zerosLike(v.results[result]);
}

Grads choleskyVjp(const Vjp &v) {
  if (!v.cotangent())
    return {};
  Expr upper = transposed(v.result());
  Expr middle = mirrorLower(matmul(upper, v.cotangent()));
  Expr half = transposed(solve(upper, middle, "upper"));
  return {solve(upper, half, "upper") * 0.5};
}

Grads solveVjp(SolveOp op, const Vjp &v) {
  if (!v.cotangent())
    return {};
  StringRef part = op.getPart();
  StringRef flipped = part == "all"     ? part
                      : part == "lower" ? "upper"
                                        : "lower";
  Expr gb = solve(transposed(v.input()), v.cotangent(), flipped);
  Expr ga = matmul(-gb, transposed(v.result()));
  if (part != "all")
    ga = where(part == "lower" ? depth(ga) >= 0 : depth(ga) <= 0, ga, 0);
  return {ga, gb};
}

/// The derivative of the determinant. Singular matrices need an SVD; the others
/// enter it as NaN, which it skips.
Expr cofactors(Expr a, Expr determinant) {
  Expr scale = asColumn(asColumn(determinant)), isSingular = isEqual(scale, 0);
  Expr regular =
      scale * inverseTransposed(where(isSingular, identityLike(a), a));

  Exprs svd = spectrumWithVectors<SvdOp>(where(isSingular, a, NAN));
  Expr u = svd[0], s = svd[1], vt = svd[2];
  Expr sign = asColumn(applyAll<DetOp>(matmul(u, vt))[1]);
  Expr weights = sign * productOfOthers(s, s.rank() - 1);
  return where(isSingular, matmul(u * asRow(weights), vt), regular);
}

Grads detVjp(const Vjp &v) {
  Expr a = v.input(), ga;
  if (Expr g = v.cotangents[0]) {
    ga = cofactors(a, v.result());
    ga = ga * asColumn(asColumn(g));
  }
  if (Expr g = v.cotangents[2]) {
    Expr term = inverseTransposed(a);
    term = term * asColumn(asColumn(g));
    ga = ga ? ga + term : term;
  }
  return {ga};
}

/// A wide matrix is a square part that determines q, and a rest.
Grads qrVjp(const Vjp &v) {
  ImplicitLocOpBuilder &builder = v.builder();
  Expr a = v.input(), q = v.results[0];
  Expr gq = orZeros(v, 0), gr = orZeros(v, 1);
  int64_t last = a.rank() - 1;
  Size inner = columnsOf(q), minusOne = builder.getIndexAttr(-1);
  Size negated = multiplySizes(builder, inner, minusOne);
  Size excess = addSizes(builder, columnsOf(a), negated);
  auto square = [&](Expr x) {
    return sliceAxis(x, last, builder.getIndexAttr(0), inner);
  };
  Expr r = square(v.results[1]), gRest = sliceAxis(gr, last, inner, excess);

  Expr rest = sliceAxis(a, last, inner, excess);
  gq = gq + matmul(rest, transposed(gRest));
  Expr middle = matmul(r, transposed(square(gr)));
  middle = mirrorLower(middle - matmul(transposed(gq), q));
  Expr gSquare =
      transposed(solve(r, transposed(gq + matmul(q, middle)), "upper"));
  return {concatenate({gSquare, matmul(q, gRest)}, last)};
}

/// The part of `g` outside the span of `basis`, with its columns divided by
/// `s`. A square basis leaves only rounding errors, which must not be divided.
Expr outsideSpan(Expr g, Expr basis, Expr s) {
  Expr outside = g - matmul(basis, matmul(transposed(basis), g));
  Expr length = fromSize(g.builder(), rowsOf(basis));
  Expr isTall = length > fromSize(g.builder(), columnsOf(basis));
  outside = where(isTall, outside, 0);
  return ratio(outside, asRow(s));
}

Grads svdVjp(SvdOp op, const Vjp &v) {
  bool hasVectors = op.getVectors();
  Exprs svd = hasVectors ? v.results : spectrumWithVectors<SvdOp>(v.input());
  Expr u = svd[0], s = svd[1], vt = svd[2];
  Expr left = u * asRow(orZeros(v, 1));
  auto rotation = [&](Expr basis, Expr g) {
    Expr row = asRow(s), sums = row + asColumn(s);
    Expr squaredGaps = gaps(s) * sums;
    return ratio(skew(matmul(transposed(basis), g)), squaredGaps);
  };
  if (Expr gu = v.cotangents[0]; gu && hasVectors) {
    Expr turn = rotation(u, gu);
    left = left + matmul(u, turn * asRow(s));
    left = left + outsideSpan(gu, u, s);
  }
  if (!v.cotangents[2] || !hasVectors)
    return {matmul(left, vt)};
  Expr right = transposed(vt), gv = transposed(v.cotangents[2]);
  Expr turn = rotation(right, gv);
  Expr inside = matmul(left + matmul(u, turn * asColumn(s)), vt);
  return {inside + matmul(u, transposed(outsideSpan(gv, right, s)))};
}

Grads eighVjp(EighOp op, const Vjp &v) {
  Expr vectors = op.getVectors() ? v.results[1]
                                 : spectrumWithVectors<EighOp>(v.input())[1];
  Expr left = vectors * asRow(orZeros(v, 0));
  if (Expr gv = v.cotangents[1]; gv && op.getVectors()) {
    Expr turn = skew(matmul(transposed(vectors), gv)) * 0.5;
    left = left + matmul(vectors, ratio(turn, gaps(v.result())));
  }
  return {matmul(left, transposed(vectors))};
}

Grads eigVjp(const Vjp &v) {
  Expr vectors = v.results[1];
  Expr rows = transposed(vectors), middle = zerosLike(vectors);
  if (Expr gv = v.cotangents[1]) {
    // The vectors keep their length, so nothing flows along them.
    Expr along = sumKeeping(vectors * gv, vectors.rank() - 2);
    Expr turn = withDiagonal(matmul(rows, gv - vectors * along), {});
    middle = ratio(turn, gaps(v.result()));
  }
  middle = withDiagonal(middle, v.cotangent());
  return {solve(rows, matmul(middle, rows))};
}

/// Golub and Pereyra's formula, which holds where the rank is constant. No
/// intermediate is larger than a tall input.
Grads pinvVjp(const Vjp &v) {
  if (!v.cotangent())
    return {};
  Expr a = v.input(), p = v.result(), g = v.cotangent();
  Expr pt = transposed(p), gt = transposed(g);
  Expr left = matmul(gt, matmul(p, pt));
  left = left - matmul(a, matmul(p, left));
  Expr right = matmul(pt, matmul(p, gt));
  right = right - matmul(right, matmul(p, a));
  Expr both = left + right;
  return {both - matmul(pt, matmul(g, pt))};
}

} // namespace

void defineMatrixVjps(MLIRContext &c) {
  defVjp<CholeskyOp>(c, [](const Vjp &v) { return choleskyVjp(v); });
  defVjp<SolveOp>(c, [](SolveOp op, const Vjp &v) { return solveVjp(op, v); });
  defVjp<DetOp>(c, [](const Vjp &v) { return detVjp(v); });
  defVjp<QrOp>(c, [](const Vjp &v) { return qrVjp(v); });
  defVjp<SvdOp>(c, [](SvdOp op, const Vjp &v) { return svdVjp(op, v); });
  defVjp<EighOp>(c, [](EighOp op, const Vjp &v) { return eighVjp(op, v); });
  defVjp<EigOp>(c, [](const Vjp &v) { return eigVjp(v); });
  defVjp<PinvOp>(
      c, [](const Vjp &v) { return pinvVjp(v); },
      [](PinvOp, unsigned position) { return position == 0; });
}

} // namespace mlarr
