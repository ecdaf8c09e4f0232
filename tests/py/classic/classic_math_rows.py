"""Rows for products, `nd.linalg` and densities."""

import numpy as np
from classic_rows import between, floats, row, values
from scipy import linalg, stats

A, B, CUBE = values(2, 3), values(3, 2), values(2, 3, 4)
SQUARE = values(3, 3)
DEFINITE = SQUARE @ SQUARE.T + 3 * np.eye(3, dtype="float32")
LOWER = np.linalg.cholesky(DEFINITE)


def lq(a):
    q, r = np.linalg.qr(a.T)
    return [q.T, r.T]


def eigenrows(a):
    eigenvalues, columns = np.linalg.eigh(a)
    return [np.stack([v * np.sign(v[abs(v).argmax()]) for v in columns.T]), eigenvalues]


PRODUCTS = [
    row("dot", lambda a, b: a.T @ b.T, A, B, transpose_a=True, transpose_b=True),
    row("dot", lambda a, b: (a @ b).reshape(1), A[0], A[1]),
    row("dot", lambda a, b: np.einsum("ijk,il->jkl", a, b), CUBE, A, transpose_a=True),
    row("batch_dot", lambda a, b: a @ b.swapaxes(1, 2), CUBE, CUBE, transpose_b=True),
    row("khatri_rao", linalg.khatri_rao, A, SQUARE),
    row("_linalg_gemm", lambda a, b, c: 2 * a @ b + 3 * c, A, B, B[:2], alpha=2, beta=3),
    row(
        "_linalg_gemm2",
        lambda a, b: np.einsum("ibk,jbk->ibj", a, b),
        *(CUBE, CUBE),
        transpose_b=True,
        axis=0,
    ),
    row("_linalg_syrk", lambda a: 2 * a.T @ a, A, transpose=True, alpha=2),
    row("_linalg_trmm", lambda a, b: b @ np.tril(a).T, LOWER, A, rightside=True, transpose=True),
    row("_linalg_trsm", lambda a, b: 2 * np.linalg.solve(a, b), LOWER, B, alpha=2),
    row("_linalg_trsm", lambda a, b: b @ np.linalg.inv(a), LOWER.T, A, rightside=True, lower=False),
    row("_linalg_trsm", lambda a, b: np.linalg.solve(a.T, b), LOWER, B, transpose=True),
    row("_linalg_potrf", np.linalg.cholesky, DEFINITE),
    row("_linalg_potri", lambda _: np.linalg.inv(DEFINITE), LOWER),
    row("_linalg_gelqf", lq, A),
    row("_linalg_syevd", eigenrows, DEFINITE),
    row("_linalg_inverse", np.linalg.inv, DEFINITE),
    row("_linalg_det", lambda a: np.linalg.det(a[None]), SQUARE),
    row("_linalg_slogdet", lambda a: list(np.linalg.slogdet(a[None])), SQUARE),
    row("_linalg_extractdiag", lambda a: a.diagonal(-1), SQUARE, offset=-1),
    row("_linalg_sumlogdiag", lambda a: np.log(a.diagonal()).sum(keepdims=True), LOWER),
    row("_linalg_makediag", lambda a: np.stack([np.diag(v, 1) for v in a]), A, offset=1),
    row("_linalg_extracttrian", lambda a: a[[0, 0, 1], [1, 2, 2]], SQUARE, offset=1),
    row("_linalg_maketrian", lambda a: floats([[a[0], 0], [a[1], a[2]]]), A[0]),
]

SAMPLES, COUNTS = between(1, 2, 2, 3), floats([[0, 1, 4], [2, 3, 1]])
FIRST, SECOND = floats([0.5, 0.8]), floats([2, 3])
SHARES = floats([[[0.2, 0.3, 0.5], [0.6, 0.3, 0.1]]])


def density(kind, reference, sample, *parameters, **options):
    def per_row(x, *given):
        return reference(x, *(each[:, None] for each in given))

    return row(f"_random_pdf_{kind}", per_row, sample, *parameters, **options)


DENSITIES = [
    density("uniform", lambda x, a, b: stats.uniform.pdf(x, a, b - a), SAMPLES, FIRST, SECOND),
    density("normal", stats.norm.logpdf, SAMPLES, FIRST, SECOND, is_log=True),
    density("gamma", lambda x, a, b: stats.gamma.pdf(x, a, scale=1 / b), SAMPLES, FIRST, SECOND),
    density("exponential", lambda x, lam: stats.expon.pdf(x, scale=1 / lam), SAMPLES, SECOND),
    density("poisson", stats.poisson.pmf, COUNTS, SECOND),
    density("negative_binomial", stats.nbinom.pmf, COUNTS, SECOND, FIRST),
    density(
        "generalized_negative_binomial",
        lambda x, mu, alpha: stats.nbinom.pmf(x, 1 / alpha, 1 / (1 + mu * alpha)),
        *(COUNTS, SECOND, FIRST),
    ),
    row(
        "_random_pdf_dirichlet",
        lambda x, a: stats.dirichlet.pdf((x[0] / x[0].sum(1, keepdims=True)).T, a[0])[None],
        *(SHARES, SAMPLES[:1]),
    ),
]

ROWS = PRODUCTS + DENSITIES
