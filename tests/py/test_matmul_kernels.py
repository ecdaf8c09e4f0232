"""Every path of the compiled matrix product. Small integers make the results exact."""

import functools
import itertools
import os

import numpy as np
import pytest
from single_op import RUNNABLE_TARGETS, link, load, op_text

import mlarr_runtime

BEST_TARGET = RUNNABLE_TARGETS[-1]
DYNAMIC = (None, None)
ORIENTATIONS = {"nn": (None, None), "nt": (None, (1, 0)), "tn": ((1, 0), None), "tt": ((1, 0),) * 2}

# (m, n, k): around the register tile, and then across blocks, tiles and slices.
EDGES = list(itertools.product([0, 1, 3, 4, 13], [0, 1, 2, 16, 37], [0, 1, 7, 40]))
LARGE = [(55, 33, 801), (801, 401, 9), (5, 3, 9001), (2, 5003, 35), (5003, 1, 35), (1, 70, 1100)]


def program(dtype, shapes, result_shape, permutations=(None, None)):
    """`shapes` are those of the stored operands, which `permutations` transpose."""
    inputs = [(dtype, shape) for shape in shapes]
    body, factors, names = "", list(inputs), ["%x0", "%x1"]
    for i, axes in enumerate(permutations):
        if axes:
            factors[i] = (dtype, tuple(shapes[i][axis] for axis in axes))
            attribute = f"axes = array<i64: {', '.join(map(str, axes))}>"
            body += op_text("transpose", [inputs[i]], factors[i], attribute, [names[i]], f"%t{i}")
            names[i] = f"%t{i}"
    output = (dtype, result_shape)
    return body + op_text("matmul", factors, output, operands=names), inputs, output


@functools.cache
def dynamic_product(orientation, dtype="float32", target=BEST_TARGET):
    return load(*program(dtype, [DYNAMIC] * 2, DYNAMIC, ORIENTATIONS[orientation]), target)


def stored_shapes(orientation, m, n, k):
    return [
        (k, m) if orientation[0] == "t" else (m, k),
        (n, k) if orientation[1] == "t" else (k, n),
    ]


def check(product, dtype, shapes, permutations=(None, None)):
    rng = np.random.default_rng(0)
    operands = [rng.integers(-4, 5, shape).astype(dtype) for shape in shapes]
    a, b = (
        x.transpose(axes) if axes else x for x, axes in zip(operands, permutations, strict=True)
    )
    np.testing.assert_array_equal(product(*operands), a @ b, err_msg=str(shapes), strict=True)


@pytest.mark.parametrize("target", RUNNABLE_TARGETS)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("orientation", ORIENTATIONS)
def test_dynamic_sizes(orientation, dtype, target):
    product = dynamic_product(orientation, dtype, target)
    for sizes in EDGES + LARGE:
        check(product, dtype, stored_shapes(orientation, *sizes), ORIENTATIONS[orientation])


@pytest.mark.parametrize("orientation", ORIENTATIONS)
@pytest.mark.parametrize("sizes", [(3, 4, 5), (1, 1, 9001), (50, 40, 1), *LARGE[::2]], ids=str)
def test_static_sizes(sizes, orientation):
    shapes, permutations = stored_shapes(orientation, *sizes), ORIENTATIONS[orientation]
    product = load(*program("float32", shapes, sizes[:2], permutations), BEST_TARGET)
    check(product, "float32", shapes, permutations)


@pytest.mark.parametrize(
    ("left", "right", "result", "permutations"),
    [
        ("bmk", "bkn", "bmn", (None, None)),
        ("bcmk", "kn", "bcmn", (None, None)),
        ("bcmk", "b1kn", "bcmn", (None, None)),
        ("b1mk", "1ckn", "bcmn", (None, None)),
        ("mk", "bnk", "bmn", (None, (0, 2, 1))),
        ("bmck", "bnck", "bcmn", ((0, 2, 1, 3), (0, 2, 3, 1))),
        ("mkb", "knb", "bmn", ((2, 0, 1), (2, 0, 1))),
    ],
    ids=str,
)
def test_batches(left, right, result, permutations):
    def dynamic(axes):
        return tuple(1 if axis == "1" else None for axis in axes)

    shapes = [dynamic(left), dynamic(right)]
    product = load(*program("float32", shapes, dynamic(result), permutations), BEST_TARGET)
    for sizes in [(2, 3, 7, 19, 5), (3, 2, 1, 9, 4200), (700, 2, 4, 1, 3), (0, 2, 3, 3, 3)]:
        size = dict(zip("bcmnk1", (*sizes, 1), strict=True))
        shapes = [[size[axis] for axis in axes] for axes in (left, right)]
        check(product, "float32", shapes, permutations)


@pytest.mark.parametrize("orientation", ["nn", "tn"])
def test_a_long_sum_does_not_stall(orientation):
    k = 2**24 + 2**20
    ones = np.ones(k, np.float32)
    operands = [ones.reshape(shape) for shape in stored_shapes(orientation, 1, 1, k)]
    assert dynamic_product(orientation)(*operands).item() == k


@pytest.mark.parametrize("sizes", [(1, 9, 11), (7, 1, 11), (7, 19, 11)], ids=str)
def test_padding_does_not_turn_an_infinity_into_nan(sizes):
    for orientation in ORIENTATIONS:
        a, b = (np.ones(shape, np.float32) for shape in stored_shapes(orientation, *sizes))
        a[-1, -1] = b[-1, -1] = np.inf
        expected = np.full(sizes[:2], sizes[2], np.float32)
        expected[-1, :] = expected[:, -1] = np.inf
        np.testing.assert_array_equal(dynamic_product(orientation)(a, b), expected)


@pytest.mark.parametrize("sizes", [(300, 290, 500), (1, 900, 3000), (9, 9, 50000)], ids=str)
def test_results_do_not_depend_on_the_threads(sizes):
    rng = np.random.default_rng(0)
    a, b = (rng.standard_normal(shape, np.float32) for shape in stored_shapes("nn", *sizes))
    results = []
    usual = int(os.environ.get("MLARR_NUM_THREADS", len(os.sched_getaffinity(0))))
    for threads in (1, 5, usual):
        mlarr_runtime.set_num_threads(threads)
        results.append(dynamic_product("nn")(a, b).tobytes())
    assert len(set(results)) == 1


@pytest.mark.parametrize("orientation", ["nt", "tn"])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_avx512_code_links_and_calls_no_math_library(dtype, orientation):
    code = link(*program(dtype, [DYNAMIC] * 2, DYNAMIC, ORIENTATIONS[orientation]), "x86-64-v4")
    assert b"libsleef" not in code and b"fma" not in code
