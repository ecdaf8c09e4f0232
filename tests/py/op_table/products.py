import numpy

from op_table.rows import OpCase, call, given, values

# One float serves where an op only rearranges another's operands.
ONE = ("float64",)


def cross(a, b, **axes):
    """Also for vectors of two elements, which NumPy no longer takes."""
    axis = axes.get("axis")
    moved = [
        numpy.moveaxis(x, axes.get(name, -1) if axis is None else axis, -1)
        for x, name in [(a, "axisa"), (b, "axisb")]
    ]
    padded = [numpy.pad(x, [(0, 0)] * (x.ndim - 1) + [(0, 3 - x.shape[-1])]) for x in moved]
    product = numpy.cross(*padded)
    if all(x.shape[-1] == 2 for x in moved):
        return product[..., 2]
    return numpy.moveaxis(product, -1, axes.get("axisc", -1) if axis is None else axis)


def batch_dot(a, b, transpose_a=False, transpose_b=False):
    return (a.swapaxes(-1, -2) if transpose_a else a) @ (b.swapaxes(-1, -2) if transpose_b else b)


def einsum_row(*calls, **options):
    return OpCase("np.einsum", numpy.einsum, calls, **options)


CASES = [
    OpCase(
        "np.matmul",
        numpy.matmul,
        [
            call(values(2, 3, 4), values(2, 4, 5)),
            call(values(3, 4), values(4, 5)),
            call(values(4), values(4)),
            call(values(2, 3, 4), values(4)),
            call(values(3, 0), values(0, 2)),
        ],
        dtypes=("float64", "float32", "int32"),
        aliases=["np.linalg.matmul"],
    ),
    OpCase(
        "np.dot",
        numpy.dot,
        [
            call(values(2, 3), values(4, 3, 5)),
            call(values(2, 3, 4), values(4, 5)),
            call(values(3), values(3)),
            call(values(), values(2, 3)),
        ],
        dtypes=ONE,
    ),
    OpCase(
        "np.tensordot",
        numpy.tensordot,
        [
            call(values(2, 3, 4), values(4, 5, 2), axes=([0, -1], [2, 0])),
            call(values(2, 3, 4), values(3, 4)),
            call(values(2), values(3), axes=0),
            call(values(3, 0), values(0, 2), axes=1),
        ],
        dtypes=ONE,
        aliases=["np.linalg.tensordot"],
    ),
    OpCase(
        "np.inner",
        numpy.inner,
        [call(values(2, 3), values(4, 3)), call(values(3), values()), call(values(0), values(0))],
        dtypes=ONE,
    ),
    OpCase(
        "np.vdot",
        numpy.vdot,
        [call(values(2, 3), values(3, 2)), call(values(), values())],
        dtypes=ONE,
    ),
    OpCase(
        "np.outer",
        numpy.outer,
        [call(values(2, 3), values(4)), call(values(), values(0))],
        dtypes=ONE,
        aliases=["np.linalg.outer"],
    ),
    OpCase(
        "np.kron",
        numpy.kron,
        [call(values(2, 3), values(4)), call(values(2, 3), values(3, 2)), call(values(), values())],
        dtypes=ONE,
    ),
    OpCase(
        "np.cross",
        cross,
        [
            call(values(4, 3), values(3)),
            call(values(2, 4), values(4, 3), axisa=0, axisc=0),
            call(values(3), values(2)),
            call(values(2, 4), values(2, 4), axis=0),
        ],
        dtypes=ONE,
    ),
    OpCase("np.linalg.cross", cross, [call(values(3, 4), values(3, 4), axis=0)], dtypes=ONE),
    OpCase(
        "np.linalg.vecdot",
        lambda a, b, axis=-1: (a * b).sum(axis),
        [call(values(2, 3), values(3)), call(values(2, 3), values(2, 3), axis=0)],
        dtypes=ONE,
        aliases=("np.vecdot",),
    ),
    OpCase(
        "np.linalg.multi_dot",
        numpy.linalg.multi_dot,
        [
            call([values(5, 2), values(2, 6), values(6, 3)]),
            call([values(2), values(2, 3), values(3, 4), values(4)]),
            call([values(2, 3), values(3)]),
        ],
        dtypes=ONE,
    ),
    OpCase(
        "np.linalg.matrix_transpose",
        lambda a: a.swapaxes(-1, -2),
        [call(values(2, 3, 4))],
        dtypes=ONE,
        aliases=("np.matrix_transpose",),
    ),
    OpCase(
        "npx.batch_dot",
        batch_dot,
        [
            call(values(2, 3, 4), values(2, 5, 4), transpose_b=True),
            call(values(2, 2, 4, 3), values(2, 2, 4, 5), transpose_a=True),
        ],
        dtypes=ONE,
    ),
    einsum_row(
        call("biij,bjk,k->ib", values(2, 3, 3, 4), values(2, 4, 5), values(5)),
        call("...ij,...jk", values(2, 1, 3, 4), values(5, 4, 2)),
        call("ij,ij->i", values(1, 4), values(2, 4)),
        call("ij,ij->j", values(3, 4), values(3, 4)),
        call("ii", values(3, 3)),
        call("iii->i", values(2, 2, 2)),
        call("ba", values(2, 3)),
        call("aB", values(2, 3)),
        call(" , i...", values(), values(2, 3)),
        call("ij,jk", values(3, 0), values(0, 2)),
        call("ii->i", values(0, 0)),
        call("i,i", values(1), values(0)),
        call("i,j,jk->kij", values(1), values(2), values(2, 3)),
        call("abcdefgh,h,h->a", values(2, 2, 2, 2, 2, 2, 2, 130), values(130), values(130)),
        call("i,i,i->", values(3), values(3), values(3), optimize="optimal"),
        call("ij,jk,kl", *[values(2, 2)] * 3, optimize=["einsum_path", (0, 2), (0, 1)]),
        call(values(2, 3), [0, 1], values(3, 4), [1, 30], [30, 0]),
        call(values(2, 3), [..., 1], values(3), [1]),
        dtypes=ONE,
    ),
    einsum_row(
        call("ij,jk->k", given([[1, 0, 1], [0, 0, 1]]), given([[0, 1], [1, 0], [0, 1]])),
        dtypes=("int32", "bool"),
        grad_order=0,
    ),
]
