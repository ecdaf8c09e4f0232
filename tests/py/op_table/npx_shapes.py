"""The ops of npx that move and find elements."""

import numpy

from op_table.rows import OpCase, call, given, special, values
from op_table.searching import ORDERED, SPARSE, TIES, stable_argsort
from op_table.shapes import CUBE, EMPTY, MATRIX, MOVED, SCALAR, VECTOR, index


def extension(name, reference, *calls, dtypes=MOVED, **options):
    return OpCase(f"npx.{name}", reference, calls, dtypes, **options)


def reshaping(name, shape, *args, **kwargs):
    return extension(name, lambda a, *_, **__: a.reshape(shape), call(*args, **kwargs))


def broadcast_like(a, model, *axes):
    return numpy.broadcast_to(a, (3, model.shape[0]) if axes else model.shape)


def arange_like(a, start=0, step=1, repeat=1, axis=None):
    shape = a.shape if axis is None else a.shape[axis]
    counted = numpy.arange(numpy.prod(shape, dtype=int)).reshape(shape)
    return numpy.asarray(counted // repeat * step + start).astype(a.dtype)


def slice_like(a, model, axes=()):
    cut = [axis % a.ndim for axis in axes] or range(a.ndim)
    return a[tuple(slice(model.shape[i] if i in cut else None) for i in range(a.ndim))]


def pad(a, mode, widths, constant_value=0):
    options = {"constant_values": constant_value} if mode == "constant" else {}
    return numpy.pad(a, numpy.reshape(widths, (-1, 2)), mode, **options)


def one_hot(a, depth, on=1.0, off=0.0, dtype="float32"):
    return numpy.where(numpy.trunc(a)[..., None] == numpy.arange(depth), on, off)


def pick(a, indices, axis=-1, mode="clip", keepdims=False):
    size = a.shape[axis]
    indices = indices.clip(0, size - 1) if mode == "clip" else indices % size
    lines = indices if indices.ndim == a.ndim else numpy.expand_dims(indices, axis)
    picked = numpy.take_along_axis(a, lines, axis)
    return picked if keepdims else picked.squeeze(axis)


def topk(a, axis=-1, k=1, ret_typ="indices", is_ascend=False, dtype=None):
    lines, axis = (a.ravel(), 0) if axis is None else (a, axis)
    order = stable_argsort(lines, axis, not is_ascend).take(range(k or lines.shape[axis]), axis)
    mask = numpy.zeros_like(lines)
    numpy.put_along_axis(mask, order, 1, axis)
    best = numpy.take_along_axis(lines, order, axis)
    results = {"indices": order, "value": best, "both": [best, order]}
    return results.get(ret_typ, mask.reshape(a.shape))


def scattering(name, write):
    def reference(a, indices, new):
        result = a.copy()
        write(result, tuple(numpy.atleast_2d(indices)), new)
        return result

    return extension(
        name,
        reference,
        call(CUBE, index([1, 0, 1], [2, -3, 2]), values(3, 4)),
        call(MATRIX, index(2, 2), values(1, 4)),
        call(VECTOR, numpy.array(1), 0.1),
    )


def on_sequences(name, of_one, **options):
    def reference(a, lengths=None, use_sequence_length=False, axis=0):
        batch = numpy.moveaxis(a, 1 - axis, 0)
        lengths = lengths if use_sequence_length else [a.shape[axis]] * len(batch)
        rows = [of_one(row, int(length)) for row, length in zip(batch, lengths, strict=True)]
        return numpy.stack(rows, 0 if name == "sequence_last" else 1 - axis)

    return extension(
        name,
        lambda *args, value=None, **kwargs: reference(*args, **kwargs),
        call(values(4, 3, 2), index(4, 1, 2), True, **options),
        call(MATRIX, numpy.float32([1, 4, 3]), True, axis=1, **options),
        call(CUBE, axis=1),
    )


CASES = [
    reshaping("reshape", (2, 12), CUBE, (-2, -1)),
    reshaping("reshape", (6, 2, 2), CUBE, (-5, -6, -1, 2)),
    reshaping("reshape", (5, 3, 4), values(1, 5, 3, 4), (-3, 5, -4)),
    reshaping("reshape", (6, 4), CUBE, (-1, -2), reverse=True),
    reshaping("reshape_like", (4, 3), MATRIX, numpy.ones((4, 3))),
    reshaping("reshape_like", (6, 4), CUBE, numpy.ones((7, 6)), 0, -1, 1),
    reshaping("batch_flatten", (2, 12), CUBE),
    reshaping("batch_flatten", (0, 1), values(0)),
    extension(
        "broadcast_like",
        broadcast_like,
        call(values(3, 1), VECTOR, 1, 0),
        call(values(3, 1), numpy.ones((2, 3, 4), "int8")),
    ),
    extension(
        "shape_array",
        lambda a: numpy.array(a.shape, "int64"),
        call(CUBE),
        call(SCALAR),
        grad_order=0,
    ),
    extension(
        "arange_like",
        arange_like,
        call(MATRIX),
        call(MATRIX, 2, 1.5, 2, axis=-1),
        call(EMPTY),
        dtypes=("float64", "int32"),
        deep_calls=2,
    ),
    extension(
        "slice",
        lambda a, begin, end, step=(None, None): a[tuple(map(slice, begin, end, step))],
        call(CUBE, (None, -1), (9, None), (None, -2)),
        call(MATRIX, [2], [1]),
        call(SCALAR, [], []),
    ),
    extension(
        "slice_like", slice_like, call(CUBE, values(1, 2, 3)), call(CUBE, values(9, 2), [-2])
    ),
    extension(
        "slice_channel",
        lambda a, count, squeeze_axis=False: [
            part[:, 0] if squeeze_axis else part for part in numpy.split(a, count, 1)
        ],
        call(MATRIX, 2),
        call(CUBE, 3, squeeze_axis=True),
        call(MATRIX, 1),
    ),
    extension(
        "pad", pad, call(MATRIX, "reflect", (0, 1, 2, 0)), call(VECTOR, "constant", (1, 2), 7)
    ),
    extension(
        "nonzero",
        lambda a: numpy.argwhere(numpy.atleast_1d(a)),
        call(SPARSE),
        call(SCALAR),
        grad_order=0,
    ),
    extension(
        "one_hot",
        one_hot,
        call(given([[2.5, -1], [0, 3]]), 3),
        call(given(1), 2, 0.9, 0.1),
        call(EMPTY, 0),
        result_dtype="float32",
        grad_order=0,
    ),
    extension(
        "pick",
        pick,
        call(MATRIX, index(3, -1, 9)),
        call(MATRIX, index([4, -1, 0, 1]), 0, "wrap", True),
    ),
    extension(
        "topk",
        topk,
        call(TIES, k=3, dtype="int64"),
        call(values(3, 200), k=17, dtype="int64"),
        call(values(50, 2), 0, 50, is_ascend=True, dtype="int64"),
        call(special(), k=4, dtype="int64"),
        call(TIES, k=0, dtype="int64"),
        call(values(0, 3), k=2, dtype="int64"),
        dtypes=ORDERED,
        grad_order=0,
    ),
    extension(
        "topk",
        topk,
        call(CUBE, 1, 2, "both", dtype="int64"),
        call(MATRIX, None, 5, "mask"),
        call(VECTOR, ret_typ="value"),
    ),
    extension(
        "gather_nd",
        lambda a, indices: a[tuple(indices.astype(int))],
        call(CUBE, index([[0, 1], [1, -1]], [[2, 0], [1, 1]])),
        call(MATRIX, numpy.float32([2, 3])),
    ),
    scattering("index_add", numpy.add.at),
    scattering("index_update", numpy.ndarray.__setitem__),
    on_sequences(
        "sequence_mask",
        lambda row, n: numpy.concatenate([row[:n], numpy.full_like(row[n:], -7)]),
        value=-7,
    ),
    on_sequences("sequence_last", lambda row, n: row[n - 1]),
    on_sequences("sequence_reverse", lambda row, n: numpy.concatenate([row[:n][::-1], row[n:]])),
    extension("cast", lambda a, dtype: a.astype(dtype), call(MATRIX, "int8"), grad_order=0),
    extension(
        "broadcast_greater",
        lambda a, b: (a > b).astype(a.dtype),
        call(MATRIX, values(4)),
        call(special(), special(column=True)),
        dtypes=("float64", "int32"),
        grad_order=0,
    ),
    extension(
        "constraint_check",
        lambda a, message: numpy.all(a),
        call(MATRIX, "{}"),
        call(EMPTY, ""),
        grad_order=0,
    ),
    extension("stop_gradient", numpy.copy, call(MATRIX), grad_order=0),
]
