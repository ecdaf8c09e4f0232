"""The same ops on every storage, at the kernel ABI."""

import os

import numpy
import pytest
import scipy.sparse
from encoded_programs import (
    BSR,
    COO,
    CSC,
    CSR,
    MATRICES,
    ROWS,
    Input,
    Program,
    check,
    encoding,
    random_array,
)

from mlarr import _runtime

every_storage = pytest.mark.parametrize("storage", MATRICES.values(), ids=MATRICES)
A, B = random_array(0, 12, 18), random_array(1, 12, 18)
DENSE = random_array(2, 12, 18, density=1)
SWAP = {"axes": (1, 0)}


@every_storage
def test_conversions(storage):
    others = ["", *MATRICES.values()]
    check(
        lambda ops, x, y: [
            *(ops.convert(x, storage=other) for other in others),
            ops.convert(y, storage=storage),
        ],
        [Input(A, storage), Input(B)],
        [*others, storage],
        lambda x, y: [*[x] * len(others), y],
    )


@pytest.mark.parametrize(
    "levels",
    [
        "i : compressed, j : dense, k : dense",
        "k : compressed, i : dense, j : compressed",
        "i : dense, j : compressed(nonunique), k : singleton",
    ],
)
def test_three_axes(levels):
    storage = encoding(levels, "i, j, k")
    other = encoding("j : compressed, k : compressed, i : compressed", "i, j, k")
    check(
        lambda ops, x, y: [
            ops.convert(x, storage=other),
            ops.add(x, ops.convert(y, storage=storage)),
            ops.sum(x, axes=(1,), keepdims=False),
        ],
        [Input(random_array(0, 5, 4, 3), storage), Input(random_array(1, 5, 4, 3))],
        [other, storage, ""],
        lambda x, y: [x, x + y, x.sum(1)],
    )


@every_storage
def test_entries_are_sorted_and_added(storage):
    def added(values, rows, columns):
        result = numpy.zeros((12, 18), values.dtype)
        numpy.add.at(result, (rows, columns), values)
        return [result]

    def entries(count):
        rng = numpy.random.default_rng(count)
        arrays = random_array(0, count, density=1), *rng.integers(0, [[12], [18]], (2, count))
        return [*map(Input, arrays)]

    program = check(
        lambda ops, *given: [ops.from_entries(*given, shape=(12, 18), storage=storage)],
        entries(300),
        [storage],
        added,
    )
    # Few entries are ranked by sorting instead of by a table.
    for count in (0, 2, 9):
        given = entries(count)
        numpy.testing.assert_array_equal(program(*given), added(*(g.array for g in given)))


@every_storage
def test_elementwise_ops(storage):
    check(
        lambda ops, x, y, d, row: [
            ops.subtract(x, y),
            ops.multiply(x, y),
            ops.greater(x, y),
            ops.multiply(ops.abs(x), d),
            ops.multiply(row, x),
            ops.where(ops.less(d, ops.number(0)), x, y),
            ops.add(x, d),
        ],
        [Input(A, storage), Input(B, storage), Input(DENSE), Input(DENSE[0])],
        [*[storage] * 6, ""],
        lambda x, y, d, row: [
            *(x - y, x * y, x > y, abs(x) * d, row * x),
            *(numpy.where(d < 0, x, y), x + d),
        ],
    )


@pytest.mark.parametrize("dtype", ["float16", "float64", "uint8", "int64", "bool"])
@pytest.mark.parametrize("storage", [CSR, ROWS], ids=["csr", "rows"])
def test_dtypes(storage, dtype):
    x, y, d = abs(A).astype(dtype), abs(B).astype(dtype), abs(DENSE.T).astype(dtype)
    check(
        lambda ops, x, y, d: [
            ops.maximum(x, ops.convert(y, storage=storage)),
            ops.matmul(x, d),
            ops.sum(x, axes=(0,), keepdims=False),
        ],
        [Input(x, storage), Input(y), Input(d)],
        [storage, "", ""],
        lambda x, y, d: [numpy.maximum(x, y), x @ d, x.sum(0, dtype=dtype)],
    )


@every_storage
@pytest.mark.parametrize("static", [False, True])
def test_products_with_dense_matrices(storage, static):
    def factors(width):
        right, left = random_array(3, 18, width, density=1), random_array(4, 12, width, density=1)
        return [Input(A, storage), Input(right), Input(left), Input(DENSE[:1].T.copy())]

    def products(x, right, left, vector):
        return [x @ right, x.T @ left, x.T @ -left, left.T @ x, x @ vector]

    program = check(
        lambda ops, x, right, left, vector: [
            ops.matmul(x, right),
            ops.matmul(ops.transpose(x, **SWAP), left),
            ops.matmul(ops.transpose(x, **SWAP), ops.negative(left)),
            ops.matmul(ops.transpose(left, **SWAP), x),
            ops.matmul(x, vector),
        ],
        factors(91),
        ["", "", ROWS, "", ""],
        products,
        static,
    )
    for width in () if static else (0, 2, 8, 64):
        given = factors(width)
        for got, wanted in zip(program(*given), products(*(g.array for g in given)), strict=True):
            numpy.testing.assert_array_equal(got, wanted)


@pytest.mark.parametrize(
    ("left", "right", "result"),
    [
        (CSR, CSR, CSR),
        (COO, BSR, CSR),
        (CSR, ROWS, ""),
        (CSC, ROWS, ROWS),
        (ROWS, CSR, ROWS),
        (ROWS, ROWS, ""),
        ("", ROWS, ""),
        ("", CSR, CSR),
    ],
    ids=range(8),
)
def test_products_of_storages(left, right, result):
    check(
        lambda ops, x, y: [ops.matmul(x, y)],
        [Input(A, left), Input(random_array(5, 18, 9), right)],
        [result],
        lambda x, y: [x @ y],
    )


def test_sparse_product_with_long_rows():
    inputs = [Input(random_array(0, 4, 30), CSR), Input(random_array(1, 30, 700), CSR)]
    check(lambda ops, x, y: [ops.matmul(x, y)], inputs, [CSR], lambda x, y: [x @ y])


@every_storage
def test_gradients_of_a_product(storage):
    def body(ops, x, right, head):
        dx, dright = ops.gradient(ops.matmul(x, right), head, x, right)
        return [ops.multiply(x, dx), dright]

    right, head = random_array(3, 18, 21, density=1), random_array(4, 12, 21, density=1)
    check(
        body,
        [Input(A, storage), Input(right), Input(head)],
        [storage, ROWS],
        lambda x, right, head: [x * (head @ right.T), x.T @ head],
    )


@every_storage
def test_sums_and_norms(storage):
    check(
        lambda ops, x: [
            ops.sum(x, axes=(0,), keepdims=False),
            ops.mean(x, axes=(1,), keepdims=True),
            ops.sum(ops.multiply(x, x), axes=(0, 1), keepdims=True),
            ops.norm(x, axes=(1,), keepdims=False),
        ],
        [Input(A, storage)],
        ["", ROWS if storage == ROWS else "", "", ""],
        lambda x: [
            x.sum(0),
            x.mean(1, keepdims=True),
            (x * x).sum(keepdims=True),
            numpy.linalg.norm(x, axis=1),
        ],
    )


@every_storage
def test_slices_and_gathers(storage):
    result = CSR if storage == BSR else storage
    rows = numpy.array([7, 0, 7, 11, 4])
    check(
        lambda ops, x, at: [
            ops.slice(x, offsets=(3, 0), sizes=(6, 18), strides=(1, 1)),
            ops.slice(x, offsets=(10, 2), sizes=(4, 5), strides=(-3, 3)),
            ops.slice(x, offsets=(0, 17), sizes=(12, 18), strides=(1, -1)),
            ops.gather(x, at, axis=0, mode="clip"),
            ops.gather(x, at, at, axis=0, mode="clip"),
        ],
        [Input(A, storage), Input(rows)],
        [result, result, result, "", ""],
        lambda x, at: [x[3:9], x[10::-3, 2:17:3], x[:, ::-1], x[at], x[at, at]],
    )


@every_storage
def test_concatenations(storage):
    check(
        lambda ops, x, y: [ops.concatenate(x, y, axis=0), ops.concatenate(x, y, axis=1)],
        [Input(A, storage), Input(B, storage)],
        [storage, storage],
        lambda x, y: [numpy.vstack([x, y]), numpy.hstack([x, y])],
    )


def test_a_huge_table_costs_its_stored_rows():
    def body(ops, table, at, head):
        rows = ops.gather(table, at, axis=0, mode="clip")
        (gradient,) = ops.gradient(rows, head, table)
        return [rows, ops.subtract(table, ops.convert(gradient, storage=ROWS))]

    count, far = 2**33, 2**33 - 1
    values, head = DENSE[:3, :4].copy(), DENSE[3:6, :4].copy()
    at = numpy.array([far, 9, far])
    shape = numpy.broadcast_to(numpy.float32(0), (count, 4))
    for static in (False, True):
        program = Program(body, [Input(shape, ROWS), Input(at), Input(head)], ["", ROWS], static)
        stored = [numpy.array([5, 2**32, far]), values, numpy.empty((0, count, 4), bool)]
        rows, indices, updated, extent = program.run([*stored, at, head])
        numpy.testing.assert_array_equal(rows, [values[2], [0] * 4, values[2]])
        assert indices.tolist() == [5, 9, 2**32, far]
        numpy.testing.assert_array_equal(
            updated, [values[0], -head[1], values[1], values[2] - head[0] - head[2]]
        )
        assert extent.shape == (0, count, 4)


def test_threads_do_not_change_a_bit():
    rng = numpy.random.default_rng(0)
    rows = (rng.random(150_000) ** 3 * 3000).astype(int)
    entries = rng.standard_normal(len(rows), "float32"), (rows, rng.integers(0, 3000, len(rows)))
    x = scipy.sparse.csr_matrix(entries, (3000, 3000))
    d = rng.standard_normal((3000, 70), "float32")

    def body(ops, x, d):
        swapped = ops.transpose(x, **SWAP)
        return [
            *(ops.matmul(x, d), ops.matmul(swapped, d)),
            *(ops.add(x, swapped), ops.matmul(x, ops.add(x, x))),
        ]

    program = Program(body, [Input(d, CSR), Input(d)], ["", "", CSR, CSR])
    components = [x.indptr, x.indices, x.data, numpy.empty((0, *x.shape), bool), d]
    runs = []
    try:
        for threads in (1, 3):
            _runtime.set_thread_count(threads)
            runs.append(program.run(components))
    finally:
        _runtime.set_thread_count(len(os.sched_getaffinity(0)))
    for one, three in zip(*runs, strict=True):
        assert one.tobytes() == three.tobytes()

    straight, swapped, *matrices = runs[0]
    numpy.testing.assert_allclose(straight, x @ d, atol=1e-3)
    numpy.testing.assert_allclose(swapped, x.T @ d, atol=1e-3)
    for parts, wanted in zip((matrices[:3], matrices[4:7]), (x + x.T, x @ (x + x)), strict=True):
        got = scipy.sparse.csr_matrix(tuple(parts[::-1]), x.shape)
        assert got.has_canonical_format
        assert abs(got - wanted).max() < 1e-3
