import numpy

from op_table.rows import OpCase, call, values


def made(name, *calls, reference=None, **options):
    """A function of Python values, so the dtype under test matters only as the default."""
    options = {"dtypes": ["float32"], "grad_order": 0, **options}
    return OpCase(f"np.{name}", reference or getattr(numpy, name), calls, **options)


def like(name, *args):
    calls = [call(values(2, 3), *args), call(values(), *args), call(values(0, 2), *args, "int8")]
    return made(f"{name}_like", *calls, dtypes=("float64", "int32"))


def shape_of(namespace, result):
    return result.shape


CASES = [
    made("array", call([[1.5, 2], [3, 4]]), call(values(2), "int32"), call([values(2), values(2)])),
    made("asarray", call(values(2, 3)), call([1, 2]), call(values(2), "int32")),
    *(made(name, call((2, 3)), call(()), call(0, "int8")) for name in ("zeros", "ones")),
    made("empty", call((2, 3)), call(0), canonical=shape_of),
    made("full", call(2, 7), call((2, 3), values(3)), call((), True), call(2, 2.5, "int8")),
    like("zeros"),
    like("ones"),
    like("full", 2.5),
    made("empty_like", call(values(2, 3)), call(values(2), shape=(4, 1)), canonical=shape_of),
    made(
        "arange",
        call(5.0),
        call(1, 2, 0.25),
        call(9, -3, -4, "int32"),
        call(3, 1, dtype="int64"),
        call(2**60, 2**60 + 2, dtype="int64"),
    ),
    made("eye", call(3), call(2, 4, 1), call(4, 2, -2, "int32"), call(0)),
    made("identity", call(3), call(0), call(2, "int32")),
    made("tri", call(3), call(2, 4, 1), call(4, 2, -2, "int32"), call(0)),
    made("indices", call((2, 3)), call((0, 2), "int32"), call(())),
    made(
        "linspace",
        call(-1.5, 2, 7, retstep=True),
        call(0, 1, 4, endpoint=False),
        call(-2, 4, 30, dtype="int32"),
        call(3, 5, 1, retstep=True),
        call(3, 5, 0),
    ),
    made("linspace", call(values(2, 3), values(3), 4, axis=-1), grad_order=1),
    made("logspace", call(0, 3, 5), call(1, 4, 3, False, 2), call(0, 1, 3, base=0)),
    *(
        made(name, call(7), call(4), call(1), call(-2))
        for name in ("hanning", "hamming", "blackman")
    ),
    made(
        "meshgrid",
        call(values(2), values(3), values(4)),
        call(values(2), values(), indexing="ij"),
        call(values(2), values(3), sparse=True),
        call(values(2, 2)),
        grad_order=1,
    ),
]
