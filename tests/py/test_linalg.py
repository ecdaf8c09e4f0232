"""What the rows of op_table cannot say about np.linalg and the products."""

import os
import subprocess
import sys

import numpy
import pytest

import mlarr
import mlarr_runtime
from mlarr import error, np, npx
from mlarr.numpy import linalg

RNG = numpy.random.default_rng(0)


def array(values, dtype="float64"):
    return np.array(values, dtype=dtype)


def assert_close(actual, expected, tolerance=1e-10):
    numpy.testing.assert_allclose(numpy.asarray(actual), expected, tolerance, tolerance)


def run_python(script, *arguments, **environment):
    command = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)


def assert_slope(function, a, direction):
    """`function` gives a scalar; its gradient must match a central difference."""
    step = 1e-6
    ahead, behind = (float(function(array(a + sign * step * direction))) for sign in (1, -1))
    gradient = mlarr.grad(function)(array(a)).asnumpy()
    assert (gradient * direction).sum() == pytest.approx((ahead - behind) / (2 * step), 1e-6, 1e-6)
    return gradient


@pytest.mark.parametrize(
    "factor",
    [
        linalg.cholesky,
        lambda a: linalg.cholesky(a, upper=True),
        linalg.eigvalsh,
        lambda a: linalg.eigh(a)[1] ** 2,
    ],
)
def test_symmetric_factorizations_have_symmetric_gradients(factor):
    root, change, weights = RNG.normal(size=(3, 4, 4))
    a = root @ root.T + numpy.eye(4)
    gradient = assert_slope(lambda x: (factor(x) * array(weights)).sum(), a, change + change.T)
    assert_close(gradient, gradient.T)


@pytest.mark.parametrize("function", [linalg.det, lambda a: linalg.cholesky(a).sum()])
def test_second_derivatives(function):
    root, change, weights = RNG.normal(size=(3, 3, 3))
    a = root @ root.T + numpy.eye(3)
    assert_slope(lambda x: (mlarr.grad(function)(x) * array(weights)).sum(), a, change + change.T)


def test_gradients_where_singular_values_repeat():
    direction = RNG.normal(size=(3, 3))
    weights = array(RNG.normal(size=(3, 3)))
    assert_slope(lambda a: (linalg.pinv(a) * weights).sum(), numpy.eye(3), direction)
    assert_slope(lambda a: linalg.norm(a, "nuc"), numpy.eye(3), direction)


def test_the_gradient_of_det_is_the_cofactors_of_a_nilpotent_matrix():
    assert_close(mlarr.grad(linalg.det)(array(numpy.eye(4, k=1))), -numpy.eye(4, k=-3))


@pytest.mark.parametrize("order", [2, 3])
def test_the_gradient_of_a_norm_is_zero_at_the_origin(order):
    assert_close(mlarr.grad(lambda x: linalg.norm(x, order))(array([0, 0])), [0, 0])


@pytest.mark.parametrize(
    ("dtype", "scale"),
    [
        ("float32", 2.0**100),
        ("float32", 2.0**-140),
        ("float64", 2.0**1000),
        ("float64", 2.0**-1070),
    ],
)
def test_norms_neither_overflow_nor_underflow(dtype, scale):
    assert float(linalg.norm(array([3 * scale, 4 * scale], dtype))) == 5 * scale


@pytest.mark.parametrize("diagonal", [[1e200, 1e200, 1e-300], [1e-200, 1e-200, -1e300]])
def test_a_determinant_may_leave_the_range_on_its_way(diagonal):
    expected = diagonal[0] * (diagonal[1] * diagonal[2])
    assert float(linalg.det(array(numpy.diag(diagonal)))) == pytest.approx(expected, 1e-12, 0)


def test_symmetric_factorizations_read_one_triangle():
    lower = array([[4, numpy.nan], [2, 10]])
    assert_close(linalg.cholesky(lower), [[2, 0], [1, 3]])
    assert_close(linalg.cholesky(lower.T, upper=True), [[2, 1], [0, 3]])
    assert_close(linalg.eigvalsh(lower.T, upper=True), [7 - 13**0.5, 7 + 13**0.5])


def test_rounding_does_not_make_repeated_eigenvalues_complex():
    bases = numpy.linalg.qr(RNG.normal(size=(200, 5, 5)))[0]
    a = (bases * [1, 1, 1, 1, 2]) @ bases.swapaxes(1, 2)
    w, v = (each.asnumpy() for each in linalg.eig(array(a)))
    assert_close(a @ v, v * w[:, None])
    assert_close(numpy.linalg.norm(v, axis=1), 1)


@pytest.mark.parametrize("function", [linalg.eig, linalg.eigh])
@pytest.mark.parametrize("shape", [(0, 3, 3), (2, 0, 0)])
def test_spectra_of_nothing(function, shape):
    assert [each.shape for each in function(array(numpy.zeros(shape)))] == [shape[:2], shape]


def test_matrices_large_enough_for_blocked_routines():
    a = RNG.normal(size=(2, 150, 170))
    u, s, vt = (each.asnumpy() for each in linalg.svd(array(a)))
    assert_close(u * s[:, None] @ vt, a)
    q, r = (each.asnumpy() for each in linalg.qr(array(a)))
    assert_close(q @ r, a)
    gram = a @ a.swapaxes(1, 2)
    w, v = (each.asnumpy() for each in linalg.eigh(array(gram)))
    assert_close(v * w[:, None] @ v.swapaxes(1, 2), gram)
    assert_close(gram @ linalg.solve(array(gram), array(a)).asnumpy(), a)


@pytest.mark.parametrize("shape", [(2, 5), (5, 2)])
def test_svd_takes_the_options_of_numpy(shape):
    a = RNG.normal(size=shape)
    u, s, vt = (each.asnumpy() for each in linalg.svd(array(a), full_matrices=True))
    assert_close(u @ u.T, numpy.eye(shape[0]))
    assert_close(vt.T @ vt, numpy.eye(shape[1]))
    assert_close(u[:, :2] * s @ vt[:2], a)
    assert_close(linalg.svd(array(a), compute_uv=False), s)


def test_solve_takes_a_batch_of_vectors():
    a, b = RNG.normal(size=(2, 3, 3)), RNG.normal(size=(2, 3))
    assert_close(linalg.solve(array(a), array(b)), numpy.linalg.solve(a, b[..., None])[..., 0])


def test_factorizations_leave_their_input_alone_also_when_compiled():
    def residual(x):
        a = x + 1
        u, s, vt = linalg.svd(a)
        return (u * s) @ vt - a

    assert_close(mlarr.jit(residual)(array(RNG.normal(size=(3, 3)))), numpy.zeros((3, 3)))


FLAT = [[[1, 0], [0, 1]], [[1, 2], [2, 4]]]
FAILURES = [
    (linalg.inv, FLAT, "inv: matrix 1 of the batch is singular"),
    (linalg.cholesky, [[1, 2], [2, 1]], "cholesky: the matrix is not positive definite"),
    (linalg.cholesky, [[numpy.nan, 0], [0, 1]], "cholesky: the matrix is not positive definite"),
    (linalg.eigvals, [[0, 1], [-1, 0]], "eigvals: the matrix has complex eigenvalues"),
    (linalg.eig, [[numpy.inf, 1], [1, 0]], "eig: .* not finite"),
    (linalg.svd, [[numpy.inf, 1], [1, 0]], "svd: the matrix holds NaN or infinity"),
    (linalg.eigh, [[1, 0], [numpy.nan, 0]], "eigh: the matrix holds NaN or infinity"),
    (linalg.pinv, [[numpy.nan, 1], [1, 0]], "pinv: the matrix holds NaN or infinity"),
    (linalg.det, [[1, 2, 3]], r"det: needs square matrices .* \(1, 3\)"),
    (linalg.qr, [1, 2], r"qr: needs matrices .* \(2,\)"),
    (linalg.tensorinv, FLAT, r"tensorinv: shapes \(2, 2\) and \(2,\)"),
    (linalg.cond, numpy.zeros((0, 0)), "cond: is not defined for empty"),
]


@pytest.mark.parametrize(("function", "matrix", "message"), FAILURES)
def test_unfit_matrices_raise_and_print_nothing(function, matrix, message, capfd):
    with pytest.raises(numpy.linalg.LinAlgError, match=message) as caught:
        function(array(matrix))
    assert isinstance(caught.value, error.MXNetError)
    assert capfd.readouterr() == ("", "")


def test_compiled_code_raises_the_same_error():
    with pytest.raises(linalg.LinAlgError, match="inv: matrix 1 of the batch is singular"):
        mlarr.jit(linalg.inv)(array(FLAT))


BAD_CALLS = [
    (lambda m, v: linalg.solve(m, v), r"solve: b of shape \(3,\)"),
    (lambda m, v: linalg.lstsq(m, v), r"lstsq: .* \(2, 2\) and \(3,\)"),
    (lambda m, v: linalg.lstsq(m, m, "quiet"), "lstsq: rcond"),
    (lambda m, v: linalg.tensorsolve(m, v), "tensorsolve: .* no square system"),
    (lambda m, v: linalg.pinv(m, v), r"pinv: a cutoff of shape \(3,\)"),
    (lambda m, v: linalg.pinv(m, 0.1, rcond=0.2), "pinv: rtol and rcond"),
    (lambda m, v: linalg.qr(m, "raw"), "qr: mode"),
    (lambda m, v: linalg.eigh(m, UPLO="X"), "eigh: UPLO"),
    (lambda m, v: linalg.norm(v, "fro"), "norm: vectors have no norm of order 'fro'"),
    (lambda m, v: linalg.norm(m, 3), "norm: the order of a matrix norm"),
    (lambda m, v: linalg.norm(m[None], 1), "norm: needs one axis or two"),
    (lambda m, v: linalg.norm(v[:0], "-inf"), "norm: the order -inf needs elements"),
    (lambda m, v: linalg.matrix_power(m, 0.5), "matrix_power: n must be an integer"),
    (lambda m, v: linalg.multi_dot([m, m, v]), "multi_dot: inner dimensions"),
    (lambda m, v: linalg.vecdot(m, v), "vecdot: axis -1 must match"),
    (lambda m, v: np.vdot(m, v), "vdot: sizes must match"),
    (lambda m, v: np.inner(m, v), "inner: axes"),
    (lambda m, v: np.cross(v, v[:1]), "cross: vectors must have 2 or 3"),
    (lambda m, v: npx.batch_dot(m, m), "batch_dot: needs two equal batches"),
    (lambda m, v: npx.norm(v, ord=3), "norm: ord"),
    (lambda m, v: np.einsum("ij,j", m, v), "einsum: the sizes for 'j'"),
    (lambda m, v: np.einsum("ii", v[None]), "einsum: the sizes for 'i'"),
    (lambda m, v: np.einsum("i", m), "einsum: 'i' does not fit"),
    (lambda m, v: np.einsum("i,i", v), "einsum: got 1 operands for 2 terms"),
    (lambda m, v: np.einsum("i->ii", v), "einsum: the output's label 'i'"),
    (lambda m, v: np.einsum("i->j", v), "einsum: the output's label 'j'"),
    (lambda m, v: np.einsum("...i->i", m), "einsum: the output needs a '...'"),
    (lambda m, v: np.einsum("i..", m), "einsum: labels must be letters"),
    (lambda m, v: np.einsum(v, [52]), "einsum: labels must be from 0 to 51"),
    (lambda m, v: np.einsum("i", v, optimize="fast"), "einsum: optimize"),
    (lambda m, v: np.einsum("i,i", v, v, optimize=["einsum_path", (0, 2)]), "einsum: the path"),
]


@pytest.mark.parametrize(("attempt", "message"), BAD_CALLS, ids=[each[1] for each in BAD_CALLS])
def test_bad_arguments(attempt, message):
    with pytest.raises(error.MXNetError, match=message):
        attempt(array(numpy.eye(2)), array([1, 2, 3]))


@pytest.mark.parametrize(
    "chain", [lambda *each: np.einsum("ij,jk,kl->il", *each), lambda *each: linalg.multi_dot(each)]
)
def test_chains_of_products_avoid_a_large_intermediate(chain):
    tall, wide = array(numpy.ones((500, 2))), array(numpy.ones((2, 500)))
    text = mlarr.jit(chain).lower(tall, wide, tall).text("mlarr")
    assert "tensor<2x2xf64>" in text
    assert "500x500" not in text


def test_an_artifact_finds_lapack_without_the_compiler(tmp_path):
    path = tmp_path / "inverse.mlarr"
    axes = {0: {0: "batch", 1: "n", 2: "n"}}
    mlarr.aot.export(linalg.inv, [array(FLAT)], path, axes, targets="x86-64-v2")
    script = (
        "import sys, numpy, mlarr_runtime\n"
        "inverses = mlarr_runtime.load(sys.argv[1])(numpy.eye(3)[None] * 4)\n"
        "print(inverses.sum(), 'mlarr' in sys.modules)"
    )
    assert run_python(script, path).stdout == "0.75 False\n"
    without_lapack = "import sys; sys.modules['scipy_openblas64'] = None\n" + script
    assert "install the Python package scipy-openblas64" in run_python(without_lapack, path).stderr
    with pytest.raises(ValueError, match="matrix 1 of the batch is singular"):
        mlarr_runtime.load(path)(numpy.array(FLAT, "float64"))


def test_lapack_loads_late_and_serves_threads_and_forks_alike():
    script = """
import os, numpy
from mlarr import _runtime, np
a = np.array(numpy.random.default_rng(0).normal(size=(300, 20, 20)), dtype="float64")
print("libscipy_openblas64_.so" in open("/proc/self/maps").read(), flush=True)
threaded = np.linalg.svdvals(a).asnumpy()
if os.fork() == 0:
    print((np.linalg.svdvals(a).asnumpy() == threaded).all(), flush=True)
    os._exit(0)
os.wait()
_runtime.set_thread_count(1)
print((np.linalg.svdvals(a).asnumpy() == threaded).all())
"""
    assert run_python(script, MLARR_NUM_THREADS="3").stdout.split() == ["False", "True", "True"]
