"""Rows for the elementwise operators, reductions, shapes, indexing and creation."""

import math

import numpy as np
from classic_rows import between, floats, row, values
from scipy import special

X, Y, CUBE, IMAGES = values(2, 3), values(2, 3), values(2, 3, 4), values(2, 4, 2, 4)
UNIT, ABOVE_ONE = between(0.1, 0.9, 2, 3), between(1.1, 3, 2, 3)
HALVES = floats([[-2.5, -0.5, 0], [0.5, 1.5, 0.49999997]])
SMALL, OTHER_SMALL = floats([[0, 1, 2], [2, 0, 1]]), floats([[0, 2, 2], [1, 1, 0]])
WITH_NAN = floats([[1, math.nan, 2], [3, 4, math.nan]])


def away_from_zero(x):
    return np.sign(x) * np.floor(abs(x.astype("float64")) + 0.5)


def same_names(names, data):
    return [row(name, getattr(np, name), data) for name in names.split()]


UNARY = [
    *same_names("abs arcsinh arctan cbrt cos cosh degrees exp expm1 negative radians", X),
    *same_names("reciprocal sin sinh square tan tanh", X),
    *same_names("arccos arcsin arctanh log log10 log1p log2 sqrt", UNIT),
    *same_names("ceil floor rint sign trunc logical_not zeros_like ones_like", HALVES),
    row("arccosh", np.arccosh, ABOVE_ONE),
    row("fix", np.trunc, HALVES),
    *(row(n, getattr(special, n), UNIT) for n in ("digamma", "erf", "erfinv", "gamma", "gammaln")),
    row("log_sigmoid", special.log_expit, X),
    row("sigmoid", special.expit, X),
    row("mish", lambda x: x * np.tanh(np.log1p(np.exp(x))), X),
    row("relu", lambda x: x * (x > 0), X),
    row("softsign", lambda x: x / (1 + abs(x)), X),
    row("rcbrt", lambda x: x ** (-1 / 3), UNIT),
    row("rsqrt", lambda x: x**-0.5, UNIT),
    row("round", away_from_zero, HALVES),
    row("_contrib_round_ste", away_from_zero, X),
    row("_contrib_sign_ste", np.sign, X),
    row("clip", lambda x: x.clip(-0.5, 1), X, a_min=-0.5, a_max=1),
    row("hard_sigmoid", lambda x: (0.4 * x + 0.5).clip(0, 1), X, alpha=0.4),
    row("smooth_l1", lambda x: np.where(abs(x) < 1, x * x / 2, abs(x) - 0.5), X, scalar=1),
    row("_contrib_quadratic", lambda x: 2 * x * x - x + 3, X, a=2, b=-1, c=3),
    row("_contrib_div_sqrt_dim", lambda x: x / 3**0.5, X),
    *(row(name, np.copy, X) for name in ("_copy", "BlockGrad")),
    row("_identity_with_attr_like_rhs", lambda x, _: x, X, Y),
    row("Cast", lambda x: x.astype("int32"), X, dtype="int32"),
    row("amp_cast", lambda x: x.astype("float16"), X, dtype="float16"),
    row("amp_multicast", lambda *xs: list(xs), X, Y.astype("float16"), num_outputs=2),
    row("add_n", lambda x, y, z: x + y + z, X, Y, UNIT, num_args=3),
]


def binary_rows(kind, stem, reference, x, y):
    matching = f"elemwise_{kind}" if kind in ("add", "sub", "mul", "div") else f"_{kind}"
    yield row(matching, reference, x, y)
    yield row(f"broadcast_{kind}", reference, x, y[:1])
    yield row(f"_{stem}_scalar", lambda x: reference(x, 2), x, scalar=2)
    if kind in ("sub", "div", "mod", "power"):
        yield row(f"_r{stem}_scalar", lambda x: reference(2, x), x, scalar=2)


BINARY = [
    *binary_rows("add", "plus", np.add, X, Y),
    *binary_rows("sub", "minus", np.subtract, X, Y),
    *binary_rows("mul", "mul", np.multiply, X, Y),
    *binary_rows("div", "div", np.divide, X, Y),
    *(
        each
        for kind in ("mod", "power", "maximum", "minimum", "hypot")
        for each in binary_rows(kind, kind, getattr(np, kind), ABOVE_ONE, Y)
    ),
    *(
        each
        for kind in (
            *("equal", "not_equal", "greater", "greater_equal", "lesser", "lesser_equal"),
            *("logical_and", "logical_or", "logical_xor"),
        )
        for each in binary_rows(
            kind, kind, getattr(np, kind.replace("lesser", "less")), SMALL, OTHER_SMALL
        )
    ),
]

REDUCTIONS = [
    row("sum", lambda x: x.sum().reshape(1), CUBE),
    row("sum", lambda x: x.sum((0, 2)), CUBE, axis=1, exclude=True),
    row("mean", lambda x: x.mean((0, 2), keepdims=True), CUBE, axis=(0, -1), keepdims=True),
    *(row(n, lambda x, n=n: getattr(x, n)(1), X, axis=1) for n in ("max", "min", "prod")),
    *(row(n, lambda x, n=n: getattr(np, n)(x, 1), WITH_NAN, axis=1) for n in ("nansum", "nanprod")),
    row("_square_sum", lambda x: (x * x).sum(1), X, axis=1),
    row("norm", lambda x: np.linalg.norm(x).reshape(1), X),
    row("norm", lambda x: abs(x).sum(1), X, ord=1, axis=1),
    row("moments", lambda x: [x.mean(1), x.var(1)], X, axes=(1,)),
    row("argmax", lambda x: x.argmax().reshape(1), X),
    row("argmin", lambda x: x.argmin(1, keepdims=True), X, axis=1, keepdims=True),
    row("argmax_channel", lambda x: x.argmax(1), X),
    row("sort", lambda x: -np.sort(-x), X, is_ascend=False),
    row("argsort", lambda x: x.argsort(0), X, axis=0),
    row("topk", lambda x: [-np.sort(-x)[:, :2], (-x).argsort()[:, :2]], X, k=2, ret_typ="both"),
    row("_histogram", lambda x: list(np.histogram(x, 4, (-2, 2))), X, bin_cnt=4, range=(-2, 2)),
    row("multi_all_finite", lambda *_: np.zeros(1), X, WITH_NAN, num_arrays=2),
    row("multi_all_finite", lambda _: np.ones(1), X),
    row("multi_sum_sq", lambda *xs: np.array([(x * x).sum() for x in xs]), X, CUBE, num_arrays=2),
    row("_contrib_allclose", lambda *_: np.ones((), "int32"), X, X + 1e-3, atol=1e-2),
]


def reshaping(shape, expected, **options):
    return row("Reshape", lambda x: x.reshape(expected), CUBE, shape=shape, **options)


SHAPES = [
    reshaping((0, -1), (2, 12)),
    reshaping((-3, -2), (6, 4)),
    reshaping((0, 0, -4, -1, 2), (2, 3, 2, 2)),
    reshaping((-1, 0), (6, 4), reverse=True),
    row("Reshape", lambda x: x.reshape(2, 12), CUBE, target_shape=(2, 0)),
    row("reshape_like", lambda x, y: x.reshape(y.shape), X, Y.T),
    row("Flatten", lambda x: x.reshape(2, 12), CUBE),
    row("expand_dims", lambda x: x[:, None], X, axis=1),
    row("squeeze", lambda x: x[0], X[:1, :1]),
    row("transpose", lambda x: x.T, CUBE),
    row("SwapAxis", lambda x: x.swapaxes(0, 1), CUBE, dim1=0, dim2=1),
    row("shape_array", lambda x: np.array(x.shape), CUBE),
    row("size_array", lambda x: np.array([x.size]), CUBE),
    row("broadcast_to", lambda x: x.repeat(4, 0), X[:1], shape=(4, 0)),
    row("broadcast_axis", lambda x: x.repeat(4, 0), X[:1], axis=0, size=4),
    row("broadcast_like", lambda x, _: x.repeat(2, 0), X[:1], Y),
    row("tile", lambda x: np.tile(x, (2, 1, 2)), X, reps=(2, 1, 2)),
    row("repeat", lambda x: x.repeat(2), X, repeats=2),
    row("reverse", lambda x: x[:, ::-1], X, axis=1),
    row(
        "Pad",
        lambda x: np.pad(x, [(0, 0), (0, 0), (1, 0), (2, 1)], "edge"),
        IMAGES,
        mode="edge",
        pad_width=(0, 0, 0, 0, 1, 0, 2, 1),
    ),
    row("slice", lambda x: x[1:, ::-1], CUBE, begin=(1, None), end=(None, None), step=(1, -1)),
    row("slice_axis", lambda x: x[..., 1:], CUBE, axis=-1, begin=1, end=None),
    row("slice_like", lambda x, _: x[:, :2], X, Y.T, axes=(1,)),
    row("SliceChannel", lambda x: list(x.T), X, num_outputs=3, squeeze_axis=True),
    row("_split_v2", lambda x: [x[:, :1], x[:, 1:]], X, indices=(0, 1)),
    row("Concat", lambda *xs: np.hstack(xs), X, Y),
    row("_rnn_param_concat", lambda *xs: np.hstack(xs), X[0], Y[0], dim=0),
    row("stack", lambda *xs: np.stack(xs, 1), X, Y, axis=1),
    row("diag", lambda x: np.diag(x, 1), X[0], k=1),
    row("diag", lambda x: x.diagonal(0, 1, 2), CUBE, axis1=1, axis2=2),
    row(
        "depth_to_space",
        lambda x: np.einsum("nabhw->nhawb", x.reshape(2, 2, 2, 2, 4)).reshape(2, 1, 4, 8),
        IMAGES,
        block_size=2,
    ),
    row(
        "space_to_depth",
        lambda x: np.hstack([x[:, :, i::2, j::2] for i in (0, 1) for j in (0, 1)]),
        IMAGES,
        block_size=2,
    ),
]


def written(x, key, value):
    result = x.copy()
    result[key] = value
    return result


PLACES, DIAGONAL = floats([[1, 0], [2, 1]]), ([1, 0], [2, 1])
WINDOW = {"begin": (0, 1), "end": (1, 3)}
INDEXING = [
    row("take", lambda x, _: x[:, [2, 0]], X, floats([7, -1]), axis=1),
    row("take", lambda x, _: x[[1, 1]], X, floats([7, -1]), mode="wrap"),
    row("pick", lambda x, _: x[[0, 1], [2, 0]], X, floats([2, 0])),
    row("batch_take", lambda x, _: x[[0, 1], [2, 0]], X, np.array([2, 0], "int32")),
    row("one_hot", lambda _: np.eye(3)[[2, 0]] * 5, floats([2, 0]), depth=3, on_value=5),
    row("gather_nd", lambda x, _: x[DIAGONAL], X, PLACES),
    row("scatter_nd", lambda x, _: written(X * 0, DIAGONAL, x), Y[0, :2], PLACES, shape=(2, 3)),
    row("where", np.where, SMALL, X, Y),
    row("where", lambda _, x, y: np.stack([y[0], x[1]]), floats([0, 1]), X, Y),
    row("_slice_assign", lambda x, y: written(x, np.s_[:1, 1:], y), X, Y[:1, :2], **WINDOW),
    row("_slice_assign_scalar", lambda x: written(x, np.s_[:1, 1:], 5), X, scalar=5, **WINDOW),
    row(
        "fill_element_0index",
        lambda x, y, _: written(x, ([0, 1], [2, 0]), y),
        *(X, Y[0, :2], floats([2, 0])),
    ),
    row("_ravel_multi_index", lambda _: floats([5, 1]), PLACES, shape=(2, 3)),
    row("_unravel_index", lambda _: PLACES, floats([5, 1]), shape=(2, 3)),
    row("_contrib_boolean_mask", lambda x, _: x[1:], X, floats([0, 1])),
    row("_contrib_index_copy", lambda x, _, y: written(x, 1, y), X, floats([1]), Y[:1]),
    row("_contrib_index_array", lambda x: np.stack(np.indices(x.shape), -1), X),
]

CREATION = [
    row("_zeros", lambda: np.zeros((2, 3)), shape=(2, 3)),
    row("_ones", lambda: np.ones(2, "int32"), shape=2, dtype="int32"),
    row("_full", lambda: np.full(2, 2.5), shape=2, value=2.5),
    row("_arange", lambda: floats([1, 1, 3, 3]), start=1, stop=5, step=2, repeat=2),
    row("_linspace", lambda: np.linspace(1, 2, 5), start=1, stop=2, num=5, endpoint=True),
    row("_eye", lambda: np.eye(3, k=1), N=3, k=1),
    row("_contrib_arange_like", lambda _: floats([1, 3, 5]), X, start=1, step=2, axis=1),
]

ROWS = UNARY + BINARY + REDUCTIONS + SHAPES + INDEXING + CREATION
