import numpy

from op_table.rows import OpCase, call, values


def made(name, *calls, reference=None, **options):
    """A function of Python values, so the dtype under test matters only as the default."""
    options = {"dtypes": ["float32"], "grad_order": 0, **options}
    return OpCase(f"np.{name}", reference or getattr(numpy, name), calls, **options)


CASES = [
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
