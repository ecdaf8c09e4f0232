// The ops of MatrixOps.td, as calls of LAPACK.

#include "lowering/linalg/conversion/Lapack.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <cfloat>
#include <cmath>

using namespace mlir;

namespace mlarr::conversion {
namespace {

enum class Triangle { Lower, Upper };

/// One triangle of the first `rows` rows, with zeros in the other.
Tensor triangleOf(Converter &c, const Tensor &matrices, Triangle triangle,
                  Val rows) {
  Vals sizes = matrices.sizes;
  sizes.end()[-2] = rows;
  return c.generate(matrices.dtype, sizes, [&](NestBuilder &nest) {
    Vals position;
    for (int axis = 0; axis < matrices.rank(); ++axis)
      position.push_back(nest.position(axis));
    Val element = nest.extract(matrices.value, position);
    Val row = position.end()[-2], column = position.back();
    return select(triangle == Triangle::Lower ? row >= column : row <= column,
                  element, 0);
  });
}

/// Runs `attempt`, which returns whether it failed, only if `condition` holds.
Val failsUnless(Val condition, function_ref<Val()> attempt) {
  Emitter &e = condition.emitter();
  return e.choose(
      condition, [&] { return Vals{attempt()}; },
      [&] { return Vals{e.constant(condition.type(), 1)}; })[0];
}

/// Runs a routine that iterates until it converges, so must not see NaN or
/// infinity, and that takes a workspace.
Tensor tryEachFinite(Lapack &lapack, const Stack &input,
                     ArrayRef<Stack> results,
                     function_ref<Val(Val, Workspace)> run) {
  Val length = lapack.workspaceLength(run);
  return lapack.tryEach(results, [&](Val matrix) {
    return failsUnless(input[matrix].isFinite(),
                       [&] { return run(matrix, lapack.workspace(length)); });
  });
}

Val factorLu(Lapack &lapack, const Stack &a, Val matrix, Span pivots) {
  Val n = lapack.rows;
  return lapack.call("getrf", {n, n, a[matrix], a.lead(), pivots});
}

/// The determinant, its sign and its logarithm, in `f64`.
Vals determinantOf(Emitter &e, Span factors, Span pivots) {
  Type f64 = e.builder.getF64Type();
  Val n = pivots.length, one = e.constant(f64, 1);
  Vals totals =
      e.loop(0, n, 1, {one, one, e.constant(f64, 0), e.constant(f64, 1)},
             [&](Val row, Vals soFar) {
               Val pivot = factors.load(row * (n + 1)).to(f64);
               Val isSwapped = pivots.load(row).to(row.type()) - 1 != row;
               pivot = select(isSwapped, -pivot, pivot);
               Val product = soFar[0] * pivot;
               Val sign =
                   select(pivot < 0, -1.0, select(pivot > 0, one, abs(pivot)));
               Val logarithm = e.emit<math::LogOp>(abs(pivot).value());
               return Vals{product, soFar[1] * sign, soFar[2] + logarithm,
                           min(soFar[3], abs(product))};
             });
  // The product is the more accurate, unless it left the range on its way.
  Val product = totals[0], sign = totals[1] + 0.0, logarithm = totals[2];
  Val isNormal = totals[3] >= DBL_MIN;
  Val inRange = isNormal & (abs(product) < HUGE_VAL);
  Val rebuilt = sign * e.emit<math::ExpOp>(logarithm.value());
  return {select(inRange, product, rebuilt), sign, logarithm};
}

Val largestMagnitude(Span values, Val initial) {
  return initial.emitter().loop(
      0, values.length, 1, initial, [&](Val position, Vals soFar) {
        return Vals{max(soFar[0], abs(values.load(position)))};
      })[0];
}

void normalize(Span vector, Val zero) {
  Emitter &e = zero.emitter();
  Val squares = e.loop(0, vector.length, 1, zero, [&](Val position, Vals sum) {
    Val element = vector.load(position);
    return Vals{sum[0] + element * element};
  })[0];
  Val length = e.emit<math::SqrtOp>(squares.value());
  e.loop(0, vector.length, 1, [&](Val position) {
    vector.store(vector.load(position) / length, position);
  });
}

/// Rounding can split a repeated real eigenvalue into a complex pair. The real
/// and imaginary parts of its vector, which LAPACK stores as two columns, are
/// then both eigenvectors. Returns whether any pair is truly complex.
Val mergeSplitPairs(Lapack &lapack, Span real, Span imaginary, Span vectors) {
  Emitter &e = lapack.e;
  Val n = real.length, zero = e.constant(lapack.c.typeOf(lapack.dtype), 0);
  double epsilon = lapack.dtype == DType::Float32 ? FLT_EPSILON : DBL_EPSILON;
  e.loop(0, n, 1, [&](Val column) {
    e.when(imaginary.load(column) != 0, [&] {
      normalize({vectors.buffer, vectors.offset + column * n, n}, zero);
    });
  });
  Val scale = largestMagnitude(real, zero);
  Val tolerance =
      n.to(e.builder.getI64Type()).to(zero.type()) * epsilon * scale;
  return largestMagnitude(imaginary, zero) > tolerance;
}

} // namespace

Tensors convert(Converter &c, CholeskyOp op) {
  Tensor input = c[op.getInput()];
  Lapack lapack(c, input);
  Stack a = lapack.copy(triangleOf(c, input, Triangle::Lower, lapack.rows));
  Tensor failure = lapack.tryEach(a, [&](Val matrix) {
    return failsUnless(a[matrix].isFinite(), [&] {
      return lapack.call("potrf", {'U', lapack.rows, a[matrix], a.lead()});
    });
  });
  return {lapack.tensorOf(a), failure};
}

Tensors convert(Converter &c, SolveOp op) {
  Tensor input = c[op.getInput()], rhs = c[op.getRhs()];
  Lapack lapack(c, input);
  Val n = lapack.rows, width = rhs.sizes.back();
  Stack a = lapack.copy(lapack.transposed(input));
  Stack x = lapack.copy(lapack.transposed(rhs));
  Tensor failure = lapack.tryEach(x, [&](Val matrix) {
    if (op.getPart() != "all")
      return lapack.call("trtrs",
                         {op.getPart() == "lower" ? 'L' : 'U', 'N', 'N', n,
                          width, a[matrix], a.lead(), x[matrix], x.lead()});
    Span pivots = lapack.integers(n);
    return failsUnless(~factorLu(lapack, a, matrix, pivots), [&] {
      return lapack.call("getrs", {'N', n, width, a[matrix], a.lead(), pivots,
                                   x[matrix], x.lead()});
    });
  });
  return {lapack.transposed(lapack.tensorOf(x)), failure};
}

Tensors convert(Converter &c, DetOp op) {
  Tensor input = c[op.getInput()];
  Lapack lapack(c, input);
  // Transposing makes the pivots those of `solve`, so that the two agree on
  // which matrices are singular.
  Stack a = lapack.copy(lapack.transposed(input));
  SmallVector<Stack> results{lapack.make({}), lapack.make({}), lapack.make({})};
  lapack.forEach([&](Val matrix) {
    Span pivots = lapack.integers(lapack.rows);
    factorLu(lapack, a, matrix, pivots);
    for (auto [result, value] :
         llvm::zip_equal(results, determinantOf(c.e, a[matrix], pivots)))
      c.e.store(value.to(c.typeOf(lapack.dtype)), result.buffer, {matrix});
  });
  return llvm::map_to_vector(
      results, [&](const Stack &result) { return lapack.tensorOf(result); });
}

Tensors convert(Converter &c, QrOp op) {
  Tensor input = c[op.getInput()];
  Lapack lapack(c, input);
  Val m = lapack.rows, n = lapack.columns, k = min(m, n);
  Stack a = lapack.copy(lapack.transposed(input));
  Stack q = lapack.make({k, m}), scales = lapack.make(k);
  auto factor = [&](Val matrix, Workspace work) {
    return lapack.call("geqrf", {m, n, a[matrix], a.lead(), scales[matrix],
                                 work.memory, work.length});
  };
  auto expand = [&](Val matrix, Workspace work) {
    return lapack.call("orgqr", {m, k, k, q[matrix], q.lead(), scales[matrix],
                                 work.memory, work.length});
  };
  Val length = lapack.workspaceLength(factor);
  length = max(length, lapack.workspaceLength(expand));
  lapack.forEach([&](Val matrix) {
    Workspace work = lapack.workspace(length);
    factor(matrix, work);
    Span reflectors = a[matrix], target = q[matrix];
    c.e.loop(0, q.stride, 1, [&](Val position) {
      target.store(reflectors.load(position), position);
    });
    expand(matrix, work);
  });
  return {
      lapack.transposed(lapack.tensorOf(q)),
      triangleOf(c, lapack.transposed(lapack.tensorOf(a)), Triangle::Upper, k)};
}

/// Factors the transpose, whose u and vt are the row-major vt and u.
Tensors convert(Converter &c, SvdOp op) {
  Tensor input = c[op.getInput()];
  Lapack lapack(c, input);
  Val m = lapack.rows, n = lapack.columns, k = min(m, n);
  Val vectors = op.getVectors() ? k : c.e.index(0);
  Stack a = lapack.copy(input), s = lapack.make(k);
  Stack u = lapack.make({m, vectors}), vt = lapack.make({vectors, n});
  Tensor failure =
      tryEachFinite(lapack, a, {u, s, vt}, [&](Val matrix, Workspace work) {
        return lapack.call(
            "gesdd", {op.getVectors() ? 'S' : 'N', n, m, a[matrix], a.lead(),
                      s[matrix], vt[matrix], vt.lead(), u[matrix], u.lead(),
                      work.memory, work.length, lapack.integers(k * 8)});
      });
  return {lapack.tensorOf(u), lapack.tensorOf(s), lapack.tensorOf(vt), failure};
}

Tensors convert(Converter &c, EighOp op) {
  Tensor input = c[op.getInput()];
  Lapack lapack(c, input);
  Val n = lapack.rows;
  Stack a =
      lapack.copy(lapack.transposed(triangleOf(c, input, Triangle::Lower, n)));
  Stack w = lapack.make(n);
  Tensor failure =
      tryEachFinite(lapack, a, {w, a}, [&](Val matrix, Workspace work) {
        Span integers = lapack.integers(n * 5 + 3);
        return lapack.call("syevd",
                           {op.getVectors() ? 'V' : 'N', 'L', n, a[matrix],
                            a.lead(), w[matrix], work.memory, work.length,
                            integers, integers.length});
      });
  return {lapack.tensorOf(w),
          op.getVectors() ? lapack.transposed(lapack.tensorOf(a))
                          : lapack.tensorOf(lapack.make({n, c.e.index(0)})),
          failure};
}

Tensors convert(Converter &c, EigOp op) {
  Tensor input = c[op.getInput()];
  Lapack lapack(c, input);
  Val n = lapack.rows;
  Stack a = lapack.copy(lapack.transposed(input)), v = lapack.make({n, n});
  Stack real = lapack.make(n), imaginary = lapack.make(n);
  auto decompose = [&](Val matrix, Workspace work) {
    // The left vectors are not asked for, so any address serves for them.
    return lapack.call("geev", {'N', 'V', n, a[matrix], a.lead(), real[matrix],
                                imaginary[matrix], v[matrix], v.lead(),
                                v[matrix], v.lead(), work.memory, work.length});
  };
  Val length = lapack.workspaceLength(decompose);
  Tensor failure = lapack.tryEach({real, v}, [&](Val matrix) {
    Val failed = failsUnless(a[matrix].isFinite(), [&] {
      return decompose(matrix, lapack.workspace(length));
    });
    return failsUnless(~failed, [&] {
      return mergeSplitPairs(lapack, real[matrix], imaginary[matrix],
                             v[matrix]);
    });
  });
  return {lapack.tensorOf(real), lapack.transposed(lapack.tensorOf(v)),
          failure};
}

} // namespace mlarr::conversion
