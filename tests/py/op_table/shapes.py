"""The functions of np that move elements."""

import numpy

from op_table.rows import OpCase, call, given, special, values

# Moving an element does not depend on its dtype, and gradients are checked in float64.
MOVED = ("float64",)
CUBE, MATRIX, VECTOR, SCALAR = values(2, 3, 4), values(3, 4), values(5), values()
EMPTY = values(0, 3)


def moving(name, *calls, reference=None, dtypes=MOVED, **options):
    return OpCase(f"np.{name}", reference or getattr(numpy, name), calls, dtypes, **options)


def index(*items):
    return numpy.array(items, "int64")


def padded(mode, dtypes=MOVED, **options):
    calls = [
        call(MATRIX, ((2, 1), (0, 3)), mode, **options),
        call(VECTOR, (13, 11), mode, **options),
    ]
    return moving("pad", *calls, call(values(1), 2, mode, **options), dtypes=dtypes)


def broadcast_to(a, shape):
    return a + numpy.zeros([1 if size == -2 else size for size in shape])


def pad_with_reach(line, widths, axis, options):
    line[: widths[0]] = line[widths[0]] * options["scale"]
    line[-widths[1] :] = axis


TESTED_ELSEWHERE = {"np.fill_diagonal": "test_moving.py"}

CASES = [
    moving("reshape", call(CUBE, (4, -1)), call(SCALAR, (1, 1)), call(EMPTY, (3, 0, 2))),
    moving("ravel", call(CUBE), call(SCALAR), call(EMPTY)),
    moving("expand_dims", call(MATRIX, (0, -1)), call(SCALAR, 0), call(EMPTY, 1)),
    moving("squeeze", call(values(3, 1, 2), 1), call(values(1, 0, 1)), call(SCALAR)),
    moving(
        "transpose", call(CUBE, (1, -1, 0)), call(EMPTY), call(SCALAR), aliases=["np.permute_dims"]
    ),
    moving("swapaxes", call(CUBE, 0, -1), call(MATRIX, 1, 1)),
    moving("moveaxis", call(CUBE, (0, 1), (-1, 0)), call(EMPTY, 0, 1)),
    moving("rollaxis", call(CUBE, 0, 3), call(CUBE, 2), call(CUBE, 0, -1), call(CUBE, 1, 1)),
    moving(
        "broadcast_to", call(values(3, 1), (2, -2, 4)), call(SCALAR, [0]), reference=broadcast_to
    ),
    moving("broadcast_arrays", call(values(3, 1), values(4), SCALAR), call(EMPTY, values(1))),
    moving("atleast_1d", call(SCALAR, MATRIX), call(SCALAR)),
    moving("atleast_2d", call(SCALAR, VECTOR, CUBE), call(values(0))),
    moving("atleast_3d", call(SCALAR, VECTOR, MATRIX, CUBE)),
    moving(
        "concatenate",
        call([MATRIX, values(3, 2), values(3, 0)], -1),
        call([SCALAR, MATRIX], None),
        call([values(1)] * 10),
        aliases=["np.concat"],
    ),
    moving("append", call(MATRIX, values(2, 4), 0), call(MATRIX, [0.1, 0.2])),
    moving("stack", call([MATRIX, MATRIX], -1), call([SCALAR, SCALAR]), call([EMPTY, EMPTY], 1)),
    moving("vstack", call([MATRIX, values(4)]), call([SCALAR, SCALAR]), aliases=["np.row_stack"]),
    moving("hstack", call([MATRIX, values(3, 2)]), call([SCALAR, VECTOR])),
    moving("dstack", call([MATRIX, values(3, 4, 2)]), call([VECTOR, VECTOR])),
    moving("column_stack", call([MATRIX, values(3)]), call([SCALAR, SCALAR])),
    moving("split", call(MATRIX, 2, 1), call(VECTOR, [1, -1, 2, 9]), call(EMPTY, 2), deep_calls=2),
    moving("array_split", call(VECTOR, 3), call(MATRIX, 5), call(VECTOR, [])),
    moving("vsplit", call(MATRIX, [1])),
    moving("hsplit", call(MATRIX, 2), call(VECTOR, [2])),
    moving("dsplit", call(CUBE, 2)),
    moving("flip", call(CUBE, (0, -1)), call(EMPTY), call(SCALAR), call(special())),
    moving("flipud", call(MATRIX)),
    moving("fliplr", call(MATRIX)),
    moving("rot90", call(CUBE, 1, (2, 0)), *(call(MATRIX, k) for k in (0, 2, -1))),
    moving(
        "roll",
        call(MATRIX, (1, -6), (0, 1)),
        call(MATRIX, 5),
        call(MATRIX, (1, 2), 1),
        call(EMPTY, 2, (0, 1)),
        call(SCALAR, 1),
    ),
    moving("tile", call(MATRIX, (2, 1, 3)), call(CUBE, 2), call(SCALAR, ()), call(VECTOR, 0)),
    moving(
        "repeat",
        call(MATRIX, 2, 0),
        call(MATRIX, index(2, 0, 0, 3), -1),
        call(VECTOR, [0, 2, 1, 0, 0]),
        call(VECTOR, index(2)),
        call(SCALAR, 3),
        call(values(0), []),
        reference=lambda a, counts, *axis: numpy.repeat(a, numpy.array(counts, "int64"), *axis),
        deep_calls=2,
    ),
    moving("resize", call(VECTOR, (3, 4)), call(MATRIX, 2), call(EMPTY, 2), call(SCALAR, 0)),
    moving(
        "diagonal",
        call(CUBE, 1, 0, 2),
        call(CUBE, -1, 2, 1),
        call(MATRIX, 7),
        call(MATRIX, -2),
        call(EMPTY),
    ),
    moving("trace", call(CUBE, 1, 1, 2), call(EMPTY)),
    moving("diag", call(VECTOR, -2), call(VECTOR, 1), call(special()), call(values(0), 2)),
    moving("diag", call(MATRIX, 1)),
    moving("diagflat", call(values(2, 2), 1), call(SCALAR)),
    moving("tril", call(CUBE, 1), call(special(), -1), call(EMPTY), dtypes=("float64", "bool")),
    moving("triu", call(MATRIX, -1), call(VECTOR, 9)),
    moving(
        "delete",
        call(MATRIX, slice(None, None, -2), 1),
        call(MATRIX, index(-1, 0, 3), 1),
        call(MATRIX, -2, 0),
        call(MATRIX, slice(2, 11, 3)),
        call(VECTOR, slice(3, 1, -1)),
        call(VECTOR, slice(3, 1, 2)),
        call(VECTOR, numpy.array([True, False, False, True, False])),
        call(VECTOR, []),
        deep_calls=2,
    ),
    moving(
        "insert",
        call(MATRIX, -1, values(2, 3), 1),
        call(MATRIX, index(4, -3, 1, 1), values(3, 1), 1),
        call(MATRIX, [1], values(3, 2), 1),
        call(VECTOR, slice(None, None, -2), 0.1),
        call(VECTOR, slice(1, 2), [5, 6]),
        call(VECTOR, [], 1),
        call(values(0), 0, VECTOR),
        deep_calls=2,
    ),
    moving(
        "trim_zeros",
        call(given([0, 0, 1, 0, 2, 0])),
        call(given([0, 1, 0]), "b"),
        call(given([0, 1, 0]), "F"),
        call(given([0, 0])),
        call(values(0)),
        dtypes=("int32",),
        grad_order=0,
    ),
    padded("constant", constant_values=0.1),
    moving(
        "pad",
        call(MATRIX, (1, 2), constant_values=((1, 2), (3, 4))),
        call(MATRIX, ((1,), (2,))),
        call(EMPTY, 1),
        call(SCALAR, 1),
    ),
    moving("pad", call(MATRIX, (2, 1), pad_with_reach, scale=3), tracing="static", grad_order=0),
    padded("edge"),
    padded("wrap"),
    padded("reflect"),
    padded("symmetric"),
    padded("reflect", reflect_type="odd"),
    padded("symmetric", reflect_type="odd"),
    padded("linear_ramp", ("float64", "int32"), end_values=(5, -4)),
    padded("maximum", stat_length=(2, 9)),
    padded("minimum"),
    padded("median", ("float64", "int32"), stat_length=4),
    padded("mean", ("float64", "int32"), stat_length=3),
    moving(
        "apply_along_axis",
        call(lambda line, scale: line[:, None] * line[:2] * scale, 1, values(2, 3, 2), 3),
        call(lambda line: line.sum(), -1, MATRIX),
        tracing="static",
    ),
    moving("apply_over_axes", call(lambda a, axis: a.sum(axis), CUBE, (0, -1))),
]
