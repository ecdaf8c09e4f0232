import math

import numpy
from numpy import linalg

from op_table.rows import Data, OpCase, call, given, values

# One float serves for the compositions; the ops that call LAPACK take both.
ONE = ("float64",)
BOTH = ("float64", "float32")


def conditioned(*shape, symmetric=False, skewed=False):
    """Matrices with well separated singular values from 1 to 3, or such eigenvalues."""
    *batch, rows, columns = shape
    count = min(rows, columns)

    def make(rng, dtype):
        left, right = (linalg.qr(rng.normal(size=(*batch, n, count)))[0] for n in (rows, columns))
        if skewed:
            left = left + 0.1 * right
        right = linalg.inv(left) if symmetric or skewed else right.swapaxes(-1, -2)
        return (left * numpy.linspace(1, 3, count)) @ right

    return Data(make)


def spectrum(np, result):
    """Sorted values, and the squares of their vectors, whose signs are arbitrary."""
    w, v = result if isinstance(result, tuple) else (result, None)
    weights = np.exp(w)
    return (weights.sum(-1), w.min(-1)) + (() if v is None else ((v * v) @ weights[..., None],))


def real_eig(a):
    return tuple(each.real for each in linalg.eig(a))


def svd_without_signs(np, result):
    u, s, vt = result
    return u * u, s, vt * vt, u @ vt


def complement_as_projector(np, result):
    q, r = result
    return q[..., :2], r, q[..., 2:] @ q[..., 2:].swapaxes(-1, -2)


def vector_norm(x, ord=2, axis=None, keepdims=False):
    axes = range(x.ndim) if axis is None else numpy.atleast_1d(axis)
    front = numpy.moveaxis(x, axes, range(len(axes)))
    flat = front.reshape(math.prod(front.shape[: len(axes)]), *front.shape[len(axes) :])
    return linalg.norm(flat, ord, 0, keepdims)


def lstsq(a, b, rcond=-1):
    x, residuals, rank, s = linalg.lstsq(a, b, rcond)
    return x, residuals, numpy.int64(rank), s


def row(name, *calls, reference=None, dtypes=ONE, **options):
    reference = reference or getattr(linalg, name)
    return OpCase(f"np.linalg.{name}", reference, calls, dtypes, **options)


SYMMETRIC = conditioned(2, 4, 4, symmetric=True)
SKEWED = conditioned(2, 4, 4, skewed=True)
SQUARE = conditioned(2, 4, 4)
EMPTIES = [call(values(0, 3, 3)), call(values(2, 0, 0))]
SINGULAR = given([[[1, 2, 3], [2, 4, 6], [1, 0, 2]], [[2, 1, 0], [0, 1, 3], [1, 0, 2]]])

# The gradients of cholesky and eigh are for symmetric changes; test_linalg.py checks them.
CASES = [
    row("cholesky", call(SYMMETRIC), *EMPTIES, dtypes=BOTH, grad_order=0),
    row("eigh", call(SQUARE), call(SQUARE, "U"), dtypes=BOTH, grad_order=0, canonical=spectrum),
    row("eigvalsh", call(SQUARE), call(SQUARE, UPLO="U"), *EMPTIES, grad_order=0),
    row("eig", call(SKEWED), reference=real_eig, dtypes=BOTH, canonical=spectrum),
    row("eigvals", call(SKEWED), reference=lambda a: real_eig(a)[0], canonical=spectrum),
    row(
        "qr",
        call(conditioned(2, 3, 5)),
        call(conditioned(2, 5, 3)),
        call(conditioned(3, 3), mode="r"),
        call(values(0, 2)),
        call(values(2, 0)),
        dtypes=BOTH,
        deep_calls=2,
    ),
    row("qr", call(conditioned(4, 2), mode="complete"), canonical=complement_as_projector),
    row(
        "svd",
        call(conditioned(2, 3, 5)),
        call(conditioned(2, 5, 3)),
        call(values(0, 2)),
        call(values(2, 0)),
        reference=lambda a: linalg.svd(a, full_matrices=False),
        canonical=svd_without_signs,
        dtypes=BOTH,
        deep_calls=2,
    ),
    row(
        "svdvals",
        call(conditioned(2, 3, 5)),
        *EMPTIES,
        reference=lambda a: linalg.svd(a, compute_uv=False),
    ),
    row("det", call(SINGULAR), call(SQUARE), *EMPTIES, dtypes=BOTH),
    row("slogdet", call(SQUARE), call(given([[1, 2], [2, 4]])), *EMPTIES),
    row(
        "solve",
        call(SQUARE, values(2, 4, 3)),
        call(conditioned(4, 4), values(2, 4, 3)),
        call(SQUARE, values(4, 3)),
        call(SQUARE, values(4)),
        call(SQUARE, values(4, 0)),
        call(values(0, 0), values(0)),
        dtypes=BOTH,
        grad_order=2,
    ),
    row("inv", call(SQUARE), call(given([[numpy.nan, 1], [1, 2]])), *EMPTIES),
    row("inv", call(given([[1, 2], [3, 4]])), dtypes=("float16",), grad_order=0),
    row("inv", call(given([[1, 2], [3, 4]])), dtypes=("int32",), result_dtype="f8", grad_order=0),
    row("tensorinv", call(values(4, 2, 2), ind=1)),
    row("tensorsolve", call(values(2, 6, 3), values(6), axes=(0, 2))),
    row(
        "pinv",
        call(conditioned(2, 5, 3)),
        call(conditioned(2, 3, 5), rcond=numpy.array([0.5, 0.1])),
        call(SINGULAR),
        call(SQUARE, hermitian=True),
        call(values(0, 2)),
    ),
    row(
        "lstsq",
        call(conditioned(5, 3), values(5, 2)),
        call(conditioned(5, 3), values(5), rcond=0.5),
        call(conditioned(3, 5), values(3), rcond=100),
        call(values(3, 0), values(3)),
        call(values(0, 2), values(0, 3)),
        reference=lstsq,
    ),
    row(
        "matrix_rank",
        call(SINGULAR),
        call(SQUARE, tol=numpy.array([[1.5], [2.5]])),
        call(SYMMETRIC, tol=2.0, hermitian=True),
        call(given([0, 2])),
        grad_order=0,
    ),
    row("diagonal", call(values(2, 3, 4), 1), reference=lambda a, k: a.diagonal(k, -2, -1)),
    row("trace", call(values(2, 3, 4), -1), reference=lambda a, k: a.trace(k, -2, -1)),
    row("matrix_power", *(call(SQUARE, n) for n in (-3, 0, 1, 6))),
    row(
        "cond",
        *(call(SQUARE, p) for p in (None, -2, 1, "fro", -numpy.inf)),
        call(given([[[0, 0], [0, 0]], [[1, 0], [0, 0]]])),
        call(given([[[1, 2], [2, 4]], [[numpy.nan, 0], [0, 1]]]), 1),
    ),
    row(
        "norm",
        call(values(2, 3, 4), axis=1),
        call(values(2, 3, 4)),
        call(values(2, 0), axis=1),
        call(given([[numpy.nan, 1], [numpy.inf, 1], [0, 0]]), axis=1, keepdims=True),
        dtypes=BOTH,
        grad_order=2,
    ),
    row("norm", call(values(5)), dtypes=("int32", "float16"), grad_order=0),
    row(
        "norm",
        *(call(values(2, 3), order, 1) for order in (3, -1.5, 0, 1, numpy.inf, -numpy.inf)),
        *(call(given([[0, 2], [numpy.inf, 1], [0, 0]]), order, 1) for order in (3, -1.5)),
        call(values(2, 0), -2, 1),
        call(values(3, 4), "nuc", keepdims=True),
    ),
    row(
        "vector_norm",
        call(values(2, 3, 4), 1, (2, 0)),
        call(values(2, 3), keepdims=True),
        reference=vector_norm,
    ),
    row(
        "matrix_norm",
        *(call(values(2, 3, 4), order, (2, 0)) for order in (2, -2, 1, -1, numpy.inf, "fro")),
        reference=linalg.norm,
    ),
    OpCase(
        "npx.norm",
        lambda x, **options: numpy.atleast_1d(vector_norm(x, **options)),
        [call(values(2, 3), axis=1), call(values(2, 3), ord=1), call(values(2, 3, 4), axis=(1, 2))],
        ONE,
    ),
]
