import numpy

from op_table.rows import FLOATS, NUMBERS, OpCase, call, given, special, values


def over_axes(name, *, of_nothing=True, **options):
    calls = [
        call(values(3, 4, 5), axis=(0, 2), keepdims=True),
        call(values(3, 37), axis=-1),
        call(values(37, 3)),
        call(values()),
        call(special()),
        call(values(0, 3), axis=0 if of_nothing else 1),
    ]
    return OpCase(f"np.{name}", getattr(numpy, name), calls, **options)


def along_axis(name, **options):
    calls = [
        call(values(3, 4, 5), axis=1),
        call(values(4, 5)),
        call(given([1, 3, 0, 3, 0])),
        call(special()),
        call(values(0, 3), axis=1),
    ]
    return OpCase(f"np.{name}", getattr(numpy, name), calls, **options)


def same(dtype):
    return dtype


CASES = [
    over_axes("sum", dtypes=(*NUMBERS, "float16"), result_dtype=same, deep_calls=2),
    over_axes("prod", grad_order=2),
    over_axes("max", dtypes=NUMBERS, of_nothing=False, aliases=["np.amax"]),
    over_axes("min", dtypes=("float32", "uint8"), of_nothing=False, aliases=["np.amin"]),
    over_axes("mean", dtypes=(*FLOATS, "int32")),
    over_axes("var", grad_order=2),
    over_axes("std"),
    over_axes("any", dtypes=("bool", "float32"), grad_order=0),
    over_axes("all", dtypes=("bool", "float32"), grad_order=0),
    along_axis("argmax", dtypes=("float32", "uint8"), grad_order=0),
    along_axis("argmin", dtypes=("float64", "int32"), grad_order=0),
    along_axis("cumsum", dtypes=NUMBERS, result_dtype=same),
    along_axis("cumprod", grad_order=2),
]
