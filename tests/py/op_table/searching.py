"""The functions of np that find elements, order them, and make indices."""

import numpy

from op_table.rows import between, call, given, special, values
from op_table.shapes import CUBE, EMPTY, MATRIX, SCALAR, VECTOR, index, moving

ORDERED = ("float64", "float16", "int8", "uint64")
TIES = given([[3, 1, 3, 0], [1, 1, 0, 2], [3, 1, 3, 0]])
SPARSE = given([[0, 2, 0], [1, 0, 3]])
NANS = given([numpy.nan, 1, -0.0, numpy.nan, 0, -numpy.inf])


def finding(name, *calls, **options):
    return moving(name, *calls, grad_order=0, **options)


def stable_argsort(a, axis=-1, descending=False):
    ranks = numpy.searchsorted(numpy.sort(a, None), a)
    return numpy.argsort(-ranks if descending else ranks, axis, kind="stable")


def sort(a, axis=-1, descending=False):
    result = numpy.sort(a, axis)
    return numpy.flip(result, axis) if descending else result


def unique(a, *flags, axis=None):
    """NumPy 2 does not flatten the inverse."""
    results = numpy.unique(a, *flags, axis=axis)
    if axis is None and flags == (True, True, True):
        return (*results[:2], results[2].ravel(), results[3])
    return results


def parts_of_unique(*numbers):
    return lambda a: [unique(a, True, True, True)[number] for number in numbers]


def of_two_sets(name, *more):
    calls = [call(TIES, given([7, 3, 0, 3])), call(values(0), VECTOR), call(TIES, values(0))]
    return finding(name, *calls, *more)


TRIANGLES = [
    call(4),
    call(3, 1, 6),
    call(5, -2, 2),
    call(2, 9),
    call(2, -9),
    call(0),
    call(-1, 0, 2),
]
WITHOUT_REPEATS = call(given([5, 1, 3]), given([3, 9, 5, 0]), True)

CASES = [
    moving(
        "take",
        call(CUBE, index([2, -1], [0, 2]), 1),
        call(MATRIX, index(-1, 40), mode="clip"),
        call(MATRIX, index(-13, 40), mode="wrap"),
        call(SCALAR, 0),
        call(EMPTY, index(), 0),
    ),
    moving(
        "take_along_axis",
        call(MATRIX, index([0, -1], [1, 1], [3, 2]), 1),
        call(MATRIX, index([2], [0]), 0),
        call(MATRIX, index(11, 0), None),
    ),
    moving(
        "choose",
        call(index([0], [2], [1]), [MATRIX, values(4), SCALAR]),
        call(index(-1, 4), values(3), mode="wrap"),
        call(index(-1, 4), [0.5, values(2)], mode="clip"),
    ),
    moving("compress", call(index(0, 2, 1), MATRIX, 1), call([True], SCALAR), call([], VECTOR)),
    moving("extract", call(index([0, 2], [1, 1]), MATRIX)),
    finding("flatnonzero", call(SPARSE), call(special()), call(EMPTY), dtypes=("float32", "bool")),
    finding("nonzero", call(SPARSE), call(values(0, 3, 2)), call(given([0, 0]))),
    finding("argwhere", call(SPARSE), call(given(1)), call(given(0)), call(EMPTY)),
    finding(
        "argsort",
        call(TIES, 0),
        call(TIES, None, True),
        call(special()),
        call(values(2, 77), descending=True),
        call(EMPTY),
        reference=stable_argsort,
        dtypes=ORDERED,
    ),
    moving("sort", call(CUBE, 1), call(special(), 0, True), call(MATRIX, None), reference=sort),
    moving("msort", call(MATRIX), reference=lambda a: numpy.sort(a, 0)),
    # A sorted line is one of the partitions that NumPy may give.
    moving("partition", call(MATRIX, (1, -1)), reference=lambda a, kth: numpy.sort(a)),
    finding("argpartition", call(TIES, 1), reference=lambda a, kth: stable_argsort(a)),
    finding("lexsort", call([MATRIX, TIES]), call([MATRIX, TIES], 0), call([values(0)] * 2)),
    finding("lexsort", call(TIES)),
    finding(
        "searchsorted",
        call(given([0, 1, 1, 1, 3]), TIES),
        call(given([0, 1, 1, 1, 3]), values(70), "right"),
        call(given([3, 0, 1]), 1, "right", index(1, 2, 0)),
        call(values(0), VECTOR),
        call(VECTOR, EMPTY),
        dtypes=ORDERED,
    ),
    finding(
        "searchsorted",
        *(
            call(given([-numpy.inf, 0, 3, numpy.nan]), special(), side)
            for side in ("left", "right")
        ),
    ),
    moving("unique", call(MATRIX), call(NANS), call(SCALAR), call(EMPTY)),
    finding(
        "unique",
        call(TIES, True, True, True),
        call(TIES, True, True, True, axis=0),
        call(between(0, 2, 3, 9, 1), False, True, True, axis=1),
        call(between(0, 2, 40, 5), True, axis=0),
        call(EMPTY, True, True, True),
        call(values(3, 0), axis=0),
        reference=unique,
        dtypes=("int32",),
        deep_calls=2,
    ),
    finding("unique_all", call(TIES), call(NANS), reference=parts_of_unique(0, 1, 2, 3)),
    finding("unique_counts", call(TIES), reference=parts_of_unique(0, 3)),
    finding("unique_inverse", call(TIES), call(SCALAR), reference=parts_of_unique(0, 2)),
    finding("unique_values", call(TIES), reference=numpy.unique),
    of_two_sets("isin", call(special(), NANS, invert=True), call(given([0.1]), [0.1])),
    finding("in1d", call(TIES, [3, 0]), reference=lambda a, b: numpy.isin(a, b).ravel()),
    of_two_sets("union1d"),
    of_two_sets("setdiff1d", WITHOUT_REPEATS),
    of_two_sets("setxor1d", WITHOUT_REPEATS),
    of_two_sets("intersect1d", WITHOUT_REPEATS, call(TIES, given([7, 3, 0, 3]), False, True)),
    finding("diag_indices", call(3), call(0, 3)),
    finding("diag_indices_from", call(values(2, 2, 2))),
    finding("tril_indices", *TRIANGLES),
    finding("triu_indices", *TRIANGLES),
    finding("tril_indices_from", call(MATRIX, -1)),
    finding("triu_indices_from", call(MATRIX, 2)),
    finding(
        "unravel_index",
        call(given([[0, 23], [7, 12]]), (2, 3, 4)),
        call(given([5, 1]), (2, 3), "F"),
        call(given(4), 5),
        dtypes=("int64",),
    ),
    finding("ix_", call(given([2, 0]), [True, False, True], []), dtypes=("int64",)),
    finding(
        "packbits",
        call(values(3, 11), 1),
        call(values(9, 2), 0, bitorder="little"),
        call(EMPTY),
        dtypes=("bool", "int32"),
    ),
    finding(
        "unpackbits",
        call(between(0, 256, 2, 3), 0),
        call(special(), count=-3, bitorder="little"),
        call(between(0, 256, 2, 1), 1, count=11),
        dtypes=("uint8",),
    ),
]
